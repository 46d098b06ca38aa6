"""The folder through which a run's stages talk."""

import contextlib
import fcntl
import hashlib
import itertools
import os
import threading
from pathlib import Path

from .codec import decode, encode
from .contract import Plan, Recording

PROGRAM = Path(__file__).resolve().parents[1]
"""Once prepare has copied this package, the folder in scratch that `python3` runs."""


class Scratch:
    def __init__(self, root: Path = PROGRAM.parent) -> None:
        self.root = root
        self.plan = root / "plan.json"
        self.lock = root / "recorder.lock"
        self.exit = root / "exit.json"
        self.log = root / "workload.log"
        self.hardware = root / "hardware.json"
        self.tuning = root / "tuning.json"
        self.baseline = root / "baseline.json"
        self.roster = root / "roster" / "roster.json"
        self.turn_begins = root / "turn-begins"
        self.turn_ended = root / "turn-ended"
        self.recordings = root / "recordings"
        self.traces = root / "traces"
        self.snapshots = root / "snapshots"
        self.originals = root / "originals"
        self.standstills = root / "standstills"

    def read_plan(self) -> Plan:
        plan: Plan = decode(Plan, self.plan.read_bytes())
        return plan

    def new_recording(self, rank: int, local_ranks: int) -> Recording:
        """Under a name of its own, although several processes of a script may take themselves for one rank."""
        self.recordings.mkdir(exist_ok=True)
        for repeat in itertools.count(1):
            worker = f"rank{rank}" if repeat == 1 else f"rank{rank}-{repeat}"
            with contextlib.suppress(FileExistsError):
                (self.recordings / f"{worker}.taken").touch(exist_ok=False)
                break
        recording = Recording(worker, rank, local_ranks, os.getpid())
        self.save_recording(recording)
        return recording

    def save_recording(self, recording: Recording) -> None:
        save(self.recordings / f"{recording.worker}.json", recording)

    def read_recordings(self) -> list[Recording]:
        """Those that can be read; publish reports any other."""
        recordings = []
        for path in sorted(self.recordings.glob("*.json")):
            with contextlib.suppress(ValueError):
                recordings.append(decode(Recording, path.read_bytes()))
        return recordings

    def tuned(self, setting: str) -> Path:
        """The folder of what tuning would hand back for the setting of this name."""
        return self.root / "tuned" / hashlib.sha256(setting.encode()).hexdigest()[:16]

    def step_log(self, worker: str) -> Path:
        return self.recordings / f"{worker}.steps"

    def stacks(self, worker: str) -> Path:
        return self.recordings / f"{worker}.stacks"

    def loader_stacks(self, worker: str) -> Path:
        return self.recordings / f"{worker}.loader-stacks"

    def wait_for_supervisor(self) -> None:
        """Return once it has ended, however it did."""
        with self.lock.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)


def save(path: Path, content: object) -> None:
    """Write whole or not at all."""
    partial = path.with_suffix(f".{threading.get_native_id()}.part")
    partial.write_text(encode(content))
    partial.replace(path)
