"""The manifest that a command line stands for: a file of YAML, a script, a model file or a Hugging Face name."""

import re
from argparse import Namespace
from pathlib import Path, PurePosixPath
from typing import Any, get_args

from modelprofile.api.base import API_VERSION, KIND
from modelprofile.api.workload import Dtype

from .errors import CommandError
from .manifests import choose_profile, read_objects

_MODEL_SUFFIXES = (".pt", ".pth", ".pt2", ".ts", ".jit", ".torchscript", ".bin", ".ckpt", ".safetensors", ".onnx")
_FACTORY = re.compile(r".+\.py:[A-Za-z_][\w.]*")
_INPUT = re.compile(r"((?P<name>\w+)=)?((?P<shape>-?\d+([xX×,]-?\d+)*)(:(?P<dtype>\w+))?|(?P<file>.+\.\w+))")  # noqa: RUF001
_LONGEST_NAME = 40


def is_script_file(file: str | None) -> bool:
    return bool(file and file.endswith(".py"))


def manifest_of(file: str | None, options: Namespace) -> dict[str, Any]:
    """Without a manifest, relative paths are as if one lay in the current folder."""
    if sum(map(bool, (file, options.hf, options.script and not is_script_file(file)))) != 1:
        raise CommandError("give one of a script, a model file, a manifest, --hf NAME, or -- and a command")
    if options.hf:
        manifest = _manifest(PurePosixPath(options.hf).name, model={"huggingFace": options.hf})
    elif not file or is_script_file(file):
        command = ["python", file, *options.script] if file else options.script
        program = next((word for word in command if word.endswith((".py", ".sh"))), command[0])
        manifest = _manifest(PurePosixPath(program).stem, script={"command": command})
    elif _FACTORY.fullmatch(file):
        manifest = _manifest(file.rpartition(":")[2], model={"factory": file})
    elif is_model_file(file):
        manifest = _manifest(PurePosixPath(file).stem, model={"path": file})
    else:
        manifest = choose_profile(read_objects(Path(file)), Path(file))
    if options.input:
        if not isinstance(model := manifest["spec"].get("model"), dict):
            raise CommandError("--input goes with a model; a script makes its own inputs")
        model["inputs"] = list(map(_described_input, options.input))
    return manifest


def is_model_file(file: str) -> bool:
    return file.lower().endswith(_MODEL_SUFFIXES)


def is_manifest_file(file: str | None) -> bool:
    return bool(file and not (is_script_file(file) or is_model_file(file) or _FACTORY.fullmatch(file)))


def _manifest(name: str, **spec: Any) -> dict[str, Any]:
    """Under a name that a cluster takes too."""
    name = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:_LONGEST_NAME].rstrip("-") or next(iter(spec))
    return {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": name}, "spec": spec}


def _described_input(text: str) -> dict[str, Any]:
    if not (parts := _INPUT.fullmatch(text)):
        raise CommandError(f"--input {text}: give [NAME=]SHAPE[:DTYPE], as in 1x3x224x224 or 1x128:int64, or a file")
    if parts["dtype"] and parts["dtype"] not in get_args(Dtype):
        raise CommandError(f"--input {text}: the dtype must be one of {', '.join(get_args(Dtype))}")
    described: dict[str, Any] = {key: value for key, value in parts.groupdict().items() if value}
    if parts["shape"]:
        described["shape"] = list(map(int, re.findall(r"-?\d+", parts["shape"])))
    return described
