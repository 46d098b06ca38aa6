"""The first stage: finds the files, proves the output writable, and leaves a plan and the recorder in scratch."""

import contextlib
import importlib.metadata
import importlib.util
import json
import os
import secrets
import shutil
import tempfile
from pathlib import Path

from modelprofile.api.base import Record
from modelprofile.api.run import RECORDER_PROGRAM, Request, RunError, Verdict
from modelprofile.api.status import Reason
from modelprofile.api.storage import is_url
from modelprofile.api.workload import Model, Script
from modelprofile.storage import Location, StorageError

from .arena import read_config
from .files import Files
from .judging import fetch_stored_baseline
from .nodes import await_all_nodes, discard_leftovers, withdraw
from .recorder import contract
from .recorder.codec import convert
from .recorder.gpus import NVML_MODULE
from .recorder.scratch import Scratch, save
from .recorder.script.stacks import SAMPLER
from .stage import run_as_container
from .verdicts import earlier_verdict

_ENTRY_POINT = "from modelprofile_recorder.main import main\n\nraise SystemExit(main())\n"
_PROBE = bytes(4096)


def prepare(request: Request) -> None:
    # A bucket is tried before a model is fetched; a folder is made only once the request is known to be good.
    if is_remote := is_url(request.output):
        prove_writable(request)
    plan = make_plan(request, _resolve_workload(request))
    if not is_remote:
        prove_writable(request)
    fetch_stored_baseline(request)
    _install_recorder(request.scratch / RECORDER_PROGRAM)
    if isinstance(plan.workload, contract.Script):
        _install_sampler(request.scratch / RECORDER_PROGRAM)
    save(Scratch(request.scratch).plan, plan)
    if request.nodes > 1:
        try:
            await_all_nodes(request)
        except StorageError as error:
            message = f"Nodes meet through files in the output, so they must be able to list and read it: {error}."
            raise RunError(Reason.OUTPUT_NOT_WRITABLE, message) from None


def _install_recorder(program: Path) -> None:
    recorder = Path(__file__).with_name("recorder")
    shutil.copytree(recorder, program / "modelprofile_recorder", dirs_exist_ok=True)
    shutil.copyfile(recorder / "script" / "sitecustomize.py", program / "sitecustomize.py")
    nvml = importlib.util.find_spec("pynvml")
    assert nvml and nvml.origin
    shutil.copyfile(nvml.origin, program / f"{NVML_MODULE}.py")
    (program / "__main__.py").write_text(_ENTRY_POINT)


def _install_sampler(program: Path) -> None:
    """One static program, so it runs in any image."""
    installed = next(file for file in importlib.metadata.files("py-spy") or () if file.name == SAMPLER)
    shutil.copy(installed.locate(), program / SAMPLER)


def make_plan(request: Request, workload: contract.Model | contract.Script | contract.Target) -> contract.Plan:
    return contract.Plan(
        workload=workload,
        profiler=_convert(contract.Profiler, request.profiler),
        benchmark=_convert(contract.Benchmark, request.benchmark),
        tuning=_convert(contract.Tuning, request.tuning),
        budget=_convert(contract.Budget, request.budget) if request.budget else None,
        base=str(request.base),
        gpus=request.gpus,
        nodes=request.nodes,
        node=request.node,
        first_node_address=request.first_node_address,
        is_local=request.is_local,
        timeout_seconds=request.timeout_seconds,
        takes_turns=request.takes_turns,
    )


def _convert[Settings](kind: type[Settings], settings: Record) -> Settings:
    return convert(kind, settings.model_dump(mode="json", by_alias=False))


def _resolve_workload(request: Request) -> contract.Model | contract.Script | contract.Target:
    if request.target:
        return _convert(contract.Target, request.target)
    if request.script:
        return _resolve_script(request.script, request.base)
    assert request.model
    return _resolve_model(request.model, Files(request.base, request.scratch / "downloads"))


def _resolve_model(given: Model, files: Files) -> contract.Model:
    model = _convert(contract.Model, given)
    if given.kwargs_json:
        model.kwargs = json.loads(given.kwargs_json)
    if config := given.config_file:
        described = _convert(contract.Model, read_config(files.find(config, "model.configFile"), given.inputs))
        path = str(described.path)
        beside = path if is_url(path) or Path(path).is_absolute() else str(Location(files.locate(config)).parent / path)
        model.path, model.inputs = beside, described.inputs
    if model.path:
        model.path = str(files.find(model.path, "the config's model_path" if config else "model.path"))
    if model.weights:
        model.weights = str(files.find(model.weights, "model.weights"))
    for each in model.inputs or ():
        if each.file:
            each.file = str(files.find(each.file, "the input's file"))
    source, _, attribute = (model.factory or "").rpartition(":")
    if source.endswith(".py"):
        model.factory = f"{files.find(source, 'model.factory')}:{attribute}"
    if model.hugging_face:
        model.hugging_face = files.find_folder(model.hugging_face, "model.huggingFace")
    return model


def _resolve_script(given: Script, base: Path) -> contract.Script:
    script = _convert(contract.Script, given)
    if script.working_dir:  # In a pod it may be part of the user's image, which only the recorder can see.
        script.working_dir = str(base / script.working_dir)
    return script


def prove_writable(request: Request) -> None:
    if is_url(request.output):
        _prove_bucket_writable(Location(request.output), request.scratch)
    else:
        _prove_folder_writable(Path(request.output))


def _prove_bucket_writable(output: Location, scratch: Path) -> None:
    source, probe = scratch / "probe", output / f".write-test-{secrets.token_hex(4)}"
    source.write_bytes(_PROBE)
    try:
        probe.upload(source)
    except StorageError as error:
        cause = str(error).removeprefix(f"{probe}: ")
        remedy = (
            "Check that the bucket exists, and the credentials and endpoint in storage.secretName or the environment."
        )
        raise RunError(Reason.OUTPUT_NOT_WRITABLE, f"Cannot write to {output}: {cause}. {remedy}") from None
    with contextlib.suppress(StorageError):  # A key that may only write is enough.
        probe.remove()


def _prove_folder_writable(output: Path) -> None:
    try:
        output.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=output, buffering=0) as probe:
            probe.write(_PROBE)
            os.fsync(probe.fileno())
    except OSError as error:
        remedy = (
            "Set pod.runAsUser or pod.fsGroup to the folder's owner, or choose another output path."
            if isinstance(error, PermissionError)
            else "Make room there, or choose another output path."
        )
        raise RunError(
            Reason.OUTPUT_NOT_WRITABLE, f"User {os.getuid()} cannot write to {output}: {error.strerror}. {remedy}"
        ) from error


def _prepare_unless_published(request: Request) -> Verdict | None:
    if verdict := earlier_verdict(request):
        return verdict
    discard_leftovers(request)
    prepare(request)
    return None


if __name__ == "__main__":
    run_as_container(_prepare_unless_published, when_stopped=withdraw, is_last=False)
