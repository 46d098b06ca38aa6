"""The first stage: finds the files, proves the output writable, and leaves a plan and the recorder in scratch."""

import contextlib
import importlib.util
import os
import secrets
import shutil
import tempfile
from pathlib import Path

from modelprofile.api.run import RECORDER_PROGRAM, Request, RunError
from modelprofile.api.status import Reason
from modelprofile.api.storage import is_url
from modelprofile.api.workload import Model, Script
from modelprofile.storage import Location, StorageError

from .arena import read_config
from .files import Files
from .nodes import await_all_nodes
from .recorder.hardware import NVML_MODULE
from .recorder.scratch import Json, Plan, Scratch, save
from .stage import run_as_container

DEFAULT_BENCHMARK_SECONDS = 3.0
_ENTRY_POINT = "from modelprofile_recorder.main import main\n\nraise SystemExit(main())\n"
_PROBE = bytes(4096)


def prepare(request: Request) -> None:
    output = Location(request.output)
    # A bucket is tried before a model is fetched; a folder is made only once the request is known to be good.
    if output.is_remote:
        _prove_bucket_writable(output, request.scratch)
    plan = _resolve(request)
    if not output.is_remote:
        _prove_folder_writable(Path(request.output))
    _install_recorder(request.scratch / RECORDER_PROGRAM)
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


def _resolve(request: Request) -> Plan:
    files = Files(request.base, request.scratch / "downloads")
    default_extent = {} if request.benchmark.requests else {"durationSeconds": DEFAULT_BENCHMARK_SECONDS}
    return Plan(
        model=_resolve_model(request.model, files) if request.model else {},
        script=_resolve_script(request.script, request) if request.script else {},
        profiler=request.profiler.to_dict(),
        benchmark=default_extent | request.benchmark.to_dict(),
        tuning=request.tuning.to_dict(),
        budget=request.budget.to_dict() if request.budget else {},
        base=str(request.base),
        gpus=request.gpus,
        nodes=request.nodes,
        node=request.node,
        first_node_address=request.first_node_address,
        cpu_if_no_gpu=request.cpu_if_no_gpu,
        timeout_seconds=request.timeout_seconds,
    )


def _resolve_model(model: Model, files: Files) -> Json:
    settings = model.to_dict()
    if config := settings.pop("configFile", None):
        described = read_config(files.find(config, "model.configFile"), model.inputs)
        path = str(described.path)
        beside = path if is_url(path) or Path(path).is_absolute() else str(Location(files.locate(config)).parent / path)
        settings |= {"path": beside, **described.model_dump(include={"inputs"}, exclude_none=True)}
    for field in ("path", "weights"):
        if field in settings:
            settings[field] = str(
                files.find(settings[field], "the config's model_path" if config else f"model.{field}")
            )
    for each in settings.get("inputs", ()):
        if "file" in each:
            each["file"] = str(files.find(each["file"], "the input's file"))
    source, _, attribute = (model.factory or "").rpartition(":")
    if source.endswith(".py"):
        settings["factory"] = f"{files.find(source, 'model.factory')}:{attribute}"
    if model.hugging_face:
        settings["huggingFace"] = files.find_folder(model.hugging_face, "model.huggingFace")
    return settings


def _resolve_script(script: Script, request: Request) -> Json:
    # In a pod the folder may be part of the user's image, which only the recorder can see.
    folder = request.base / script.working_dir if script.working_dir else None
    return script.to_dict() | ({"workingDir": str(folder)} if folder else {})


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


if __name__ == "__main__":
    run_as_container(prepare)
