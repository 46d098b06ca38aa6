"""Finds a profile's results folders: through its status and, for those that status does not name, in storage."""

import itertools
import re
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from modelprofile.api.children import dns_label, results_claim_name
from modelprofile.api.report import REPORT_FILE
from modelprofile.api.spec import Spec, within_claim
from modelprofile.api.status import PastRun, Reason, Status
from modelprofile.api.storage import is_url
from modelprofile.report.stored_runs import StoredRun, list_runs
from modelprofile.storage import Location

from ..errors import CommandError
from ..local.sources import explaining_errors
from .claim_reader import ClaimReader
from .kubectl import PROFILES, Kubectl

_NAME = r"[a-z0-9][-a-z0-9.]*"
_BATCH = 50


@dataclass(frozen=True)
class Folder:
    """Within a claim, or else a URL."""

    claim: str | None
    path: str

    @classmethod
    def of(cls, run: PastRun) -> "Folder":
        if not run.results_claim and not is_url(str(run.results_path)):
            raise CommandError(f"status names no claim for {run.results_path}")
        return cls(run.results_claim, str(run.results_sub_path if run.results_claim else run.results_path))

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.claim, str(PurePosixPath(self.path, name) if self.claim else Location(self.path) / name))

    def __str__(self) -> str:
        return f"{self.claim}:{PurePosixPath('/', self.path)}" if self.claim else str(Location(self.path))

    @property
    def name(self) -> str:
        return Location(self.path).name

    @property
    def parent(self) -> "Folder":
        return Folder(
            self.claim, str(PurePosixPath(self.path).parent) if self.claim else Location(self.path).parent.text
        )


class StoredResults:
    def __init__(self, name: str, options: Namespace, stack: ExitStack, writable: bool) -> None:
        self.name, _, self.wanted = name.partition("@")
        if not re.fullmatch(_NAME, self.name) or name.endswith("@"):
            raise CommandError(f"{name} is not a profile's NAME or NAME@RUN")
        self._options, self._stack, self._writable = options, stack, writable
        self.kubectl = Kubectl(options)
        self.profile: Any = self.kubectl.get(PROFILES, "--ignore-not-found", "--", self.name)
        self.status = Status.model_validate(self.profile.get("status", {}) if self.profile else {})
        self._readers: dict[str, ClaimReader] = {}
        self._reports: dict[Folder, Path] = {}

    @cached_property
    def spec(self) -> Spec | None:
        try:
            return Spec.model_validate(self.profile["spec"], extra="ignore") if self.profile else None
        except ValueError:
            return None

    @cached_property
    def namespace(self) -> str:
        if self.profile:
            return str(self.profile["metadata"]["namespace"])
        configured = ("config", "view", "--minify", "--output=jsonpath={..namespace}")
        return self._options.namespace or self.kubectl(*configured) or "default"

    @property
    def remembered(self) -> dict[int, PastRun]:
        status = self.status
        return {run.number: run for run in (status.baseline, status.last_passing, *(status.history or ())) if run}

    @property
    def wants_current(self) -> bool:
        return bool(self.profile) and self.wanted in ("", str(self.status.run and self.status.run.number))

    def find(self) -> Folder:
        """Of the run that was asked for."""
        current = self.status.run.number if self.status.run and not self.wanted else None
        number = int(self.wanted) if self.wanted.isdecimal() and len(self.wanted) < 10 else current
        known = self.remembered.get(number or 0)
        if known and known.results_path and not self._options.storage:
            return Folder.of(known)
        label = f"{self.name}@{self.wanted}" if self.wanted else self.name
        if self.wants_current and not self.status.finished:
            others = ", ".join(f"{self.name}@{key}" for key, run in self.remembered.items() if run.results_path)
            raise CommandError(f"{label} has not finished" + (f"; these have results: {others}" if others else ""))
        never_began = self.wants_current and not self.status.start_time and self.status.reason != Reason.JOB_DELETED
        for folder, run in () if never_began else self.stored.items():
            is_wanted = self.number_of(run) == number if number else self.wanted in ("", run.folder)
            if is_wanted:
                return folder
        state = f"has no results ({known.reason})" if known else "is not stored"
        raise CommandError(f"{label} {state}; `runs {self.name}` lists what is")

    @cached_property
    def stored(self) -> dict[Folder, StoredRun]:
        """The runs of all profiles of this name, the newest first."""
        found = {output / run.folder: run for output in self._outputs() for run in self._list(output)}
        ours = [(folder, run) for folder, run in found.items() if run.may_be_from(self.namespace)]
        return dict(sorted(ours, key=lambda item: (item[1].created_at.timestamp(), item[1].folder), reverse=True))

    def is_own(self, run: StoredRun) -> bool:
        """Written by the profile that exists now. A run of 0.1.0 does not say, so then only status can."""
        if not self.profile:
            return False
        return run.was_written_by(self.profile["metadata"]["uid"]) if run.origin else bool(self.number_of(run))

    def number_of(self, run: StoredRun) -> int | None:
        """Numbers start afresh with each profile of a name, so they are those of the latest."""
        if not run.origin:
            return next((number for number, past in self.remembered.items() if past.folder == run.folder), None)
        uids = (each.origin.profile_uid for each in self.stored.values() if each.origin)
        return (
            run.origin.number
            if run.was_written_by(self.profile["metadata"]["uid"] if self.profile else next(uids))
            else None
        )

    def fetch(self, folder: Folder, target: Path, name: str | None = None) -> None:
        """One file, or all."""
        if folder.claim and name == REPORT_FILE and folder in self._reports:
            target.mkdir(exist_ok=True)
            (target / name).write_bytes(self._reports[folder].read_bytes())
        elif folder.claim:
            self._reader(folder.claim).fetch(folder.path, name or "*", target)
        else:
            source = Location(folder.path)
            with explaining_errors():
                for each in [name] if name else source.files() or [REPORT_FILE]:
                    (source / each).download(target / each)
        if not (target / (name or REPORT_FILE)).is_file():
            raise CommandError(f"{folder} has no {name or REPORT_FILE}; `runs {self.name}` lists what is still stored")

    def remove(self, folders: list[Folder]) -> Iterator[Folder]:
        """Gives each once it has gone."""
        for claim, group in itertools.groupby(folders, lambda folder: folder.claim):
            if claim:  # In batches, since a command in a pod takes long to start.
                for batch in itertools.batched(group, _BATCH):
                    self._reader(claim).remove([folder.path for folder in batch], last=REPORT_FILE)
                    yield from batch
            else:
                for folder in group:
                    with explaining_errors():
                        Location(folder.path).remove_folder(last=REPORT_FILE)
                    yield folder

    def _outputs(self) -> list[Folder]:
        if given := self._options.storage:
            claim, _, path = given.partition(":")
            return [Folder(None, given) if is_url(given) else Folder(claim, str(PurePosixPath(path.strip("/"))))]
        outputs = [Folder.of(run).parent for run in self.remembered.values() if run.results_path]
        if not self.spec or not self.spec.output:
            outputs += [Folder(results_claim_name(self.name, shared=each), ".") for each in (False, True)]
        elif volume := self.spec.output_volume():
            outputs.append(Folder(volume.claim_name, within_claim(volume, self.spec.output.path)))
        else:
            outputs.append(Folder(None, Location(self.spec.output.path).text))
        # One that was never bound holds nothing, and a pod that asked for it would decide its zone.
        claims = self.kubectl.get("persistentvolumeclaims")["items"] if any(each.claim for each in outputs) else []
        bound = {claim["metadata"]["name"] for claim in claims if claim["status"].get("phase") == "Bound"}
        outputs = [each for each in dict.fromkeys(outputs) if not each.claim or each.claim in bound]
        if not outputs and not self.profile:
            raise CommandError(
                f"no profile named {self.name} in this namespace; see `list`, or give -n. If it was deleted, say where "
                "its output was with --from"
            )
        return outputs

    def _list(self, output: Folder) -> list[StoredRun]:
        location = Location(output.path)
        if output.claim:
            copy = Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
            pattern = f"*Z-{dns_label(self.name, 36)}-{'[0-9a-f]' * 10}*/{REPORT_FILE}"
            self._reader(output.claim).fetch(output.path, pattern, copy)
            self._reports |= {output / each.name: each / REPORT_FILE for each in copy.iterdir()}
            location = Location(copy)
        with explaining_errors():
            return list(list_runs(location, self.name))

    def _reader(self, claim: str) -> ClaimReader:
        if claim not in self._readers:
            reader = ClaimReader(self.kubectl, claim, self.profile, self.spec, self._options.image, self._writable)
            self._readers[claim] = self._stack.enter_context(reader.running())
        return self._readers[claim]


@contextmanager
def stored_results(name: str, options: Namespace, *, writable: bool = False) -> Iterator[StoredResults]:
    """`name` may be NAME@RUN, where RUN is a number or a folder's name."""
    with ExitStack() as stack:
        yield StoredResults(name, options, stack, writable)
