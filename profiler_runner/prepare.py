"""The first stage: finds the files, proves the output writable, and leaves a plan and the recorder in scratch."""

import os
import shutil
import tempfile
from pathlib import Path

from modelprofile.api.run import RECORDER_PROGRAM, Request, RunError
from modelprofile.api.status import Reason

from .arena import read_config
from .recorder.scratch import Plan, Scratch, save
from .stage import run_as_container

DEFAULT_BENCHMARK_SECONDS = 3.0
_ENTRY_POINT = "from modelprofile_recorder.supervisor import main\n\nraise SystemExit(main())\n"


def prepare(request: Request) -> None:
    plan = _resolve(request)
    _prove_writable(request.output)
    program = request.scratch / RECORDER_PROGRAM
    shutil.copytree(Path(__file__).with_name("recorder"), program / "modelprofile_recorder", dirs_exist_ok=True)
    (program / "__main__.py").write_text(_ENTRY_POINT)
    save(Scratch(request.scratch).plan, plan)


def _resolve(request: Request) -> Plan:
    model, path, factory = request.model, None, request.model.factory
    if model.config_file:
        model = read_config(_find(request.base / model.config_file, "model.configFile"), model.inputs)
    if model.path:
        path = str(_find(request.base / model.path, "the model's path"))
    source, _, attribute = (factory or "").rpartition(":")
    if source.endswith(".py"):
        factory = f"{_find(request.base / source, 'model.factory')}:{attribute}"
    return Plan(
        path=path,
        factory=factory,
        kwargs=model.kwargs or {},
        inputs=[each.to_dict() for each in model.inputs or ()],
        base=str(request.base),
        gpus=request.gpus,
        cpu_if_no_gpu=request.cpu_if_no_gpu,
        profiler=request.profiler.to_dict(),
        duration_seconds=request.benchmark.duration_seconds or DEFAULT_BENCHMARK_SECONDS,
        requests=request.benchmark.requests,
        timeout_seconds=request.timeout_seconds,
    )


def _find(path: Path, field: str) -> Path:
    try:
        path.open("rb").close()
    except PermissionError:
        message = f"User {os.getuid()} may not read {path}. Change its permissions, or set pod.runAsUser."
    except IsADirectoryError:
        message = f"{path} is a folder. Point {field} at a file in it."
    except OSError:
        message = f"{path} does not exist{_nearest_listing(path)}. Correct {field}, or mount its volume."
    else:
        return path
    raise RunError(Reason.MODEL_NOT_FOUND, message)


def _nearest_listing(missing: Path) -> str:
    folder = next(parent for parent in missing.parents if os.access(parent, os.R_OK) and parent.is_dir())
    names = sorted(entry.name for entry in folder.iterdir() if not entry.name.startswith("."))
    return f"; {folder} holds {', '.join(names[:8]) or 'nothing'}{' and more' if len(names) > 8 else ''}"


def _prove_writable(output: Path) -> None:
    try:
        output.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=output, buffering=0) as probe:
            probe.write(bytes(4096))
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
