"""Builds our images from the Dockerfile with buildah, on a base made from Debian's packages."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from ..tools import ROOT, install_from_conda_forge

TOOLS, RUNNER = "localhost/modelprofile-tools:dev", "localhost/modelprofile-runner:dev"
PAUSE = "localhost/modelprofile-pause:dev"
_PYTHON = (ROOT / ".python-version").read_text().strip()
_DEBIAN, _NEW_PYTHON = "localhost/modelprofile-base:bookworm", f"localhost/modelprofile-base:{_PYTHON}"
# Like a user's own image, the runner has an older Python and torch than ours. A compiler would add a third to it.
_RUNNER_ARGUMENTS = (f"BASE={_DEBIAN}", "TORCH=cpu", "TORCH_VERSION=2.13.0", "COMPILER=")
_PAUSE_DOCKERFILE = """FROM scratch
COPY busybox /bin/busybox
RUN ["/bin/busybox", "--install", "-s", "/bin"]
USER 65535
ENTRYPOINT ["/bin/sh", "-c", "trap exit TERM; sleep inf & wait"]
"""


def _buildah(*arguments: str | Path) -> str:
    environment = os.environ | {"BUILDAH_ISOLATION": "chroot"}
    done = subprocess.run(["buildah", *arguments], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"buildah {arguments[0]} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout.strip()


def _exists(image: str) -> bool:
    return image in _buildah("images", "--format={{.Name}}:{{.Tag}}").split()


def build_pause() -> None:
    """Every pod needs one, and no registry is at hand."""
    if not _exists(PAUSE):
        with tempfile.TemporaryDirectory() as context:
            shutil.copy("/bin/busybox", context)
            Path(context, "Dockerfile").write_text(_PAUSE_DOCKERFILE)
            _buildah("bud", "--tag", PAUSE, context)


def _build_debian() -> None:
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "base.tar")
        packages = "--include=python3,python3-venv,ca-certificates,libstdc++6"
        subprocess.run(["mmdebstrap", "--quiet", "--variant=essential", packages, "bookworm", archive], check=True)
        container = _buildah("from", "scratch")
        _buildah("add", container, archive, "/")
        _buildah("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", container)
        _buildah("commit", "--rm", container, _DEBIAN)


def _build_new_python() -> None:
    with tempfile.TemporaryDirectory() as folder:
        install_from_conda_forge([f"python={_PYTHON}"], Path(folder, "python"), used_at=Path("/opt/python"))
        container = _buildah("from", _DEBIAN)
        _buildah("add", container, Path(folder, "python"), "/opt/python")
        _buildah("run", container, "ln", "--symbolic", "/opt/python/bin/python3", "/usr/local/bin")
        _buildah("commit", "--rm", container, _NEW_PYTHON)


def build(target: str, tag: str) -> None:
    if not _exists(_DEBIAN):
        _build_debian()
    if not _exists(_NEW_PYTHON):
        _build_new_python()
    arguments = [f"BASE={_NEW_PYTHON}"] if target == "tools" else _RUNNER_ARGUMENTS
    build_from(ROOT, f"--target={target}", f"--tag={tag}", *(f"--build-arg={each}" for each in arguments))


def build_from(context: Path, *given_flags: str) -> None:
    flags = list(given_flags)
    # pip in the build gets this machine's settings, and the files that they name.
    for name in ("PIP_INDEX_URL", "PIP_CERT", "PIP_FIND_LINKS"):
        if value := os.environ.get(name):
            inside = f"/run/{name}" if Path(value).exists() else value
            flags += [f"--build-arg={name}={inside}", *([f"--volume={value}:{inside}:ro"] if inside != value else [])]
    _buildah("bud", "--layers", "--network=host", *flags, context)


def load(image: str, state: Path) -> None:
    """Copy an image from buildah into the cluster's containerd."""
    archive = state / "image.tar"
    archive.unlink(missing_ok=True)
    _buildah("push", "--quiet", image, f"docker-archive:{archive}:{image}")
    command = ["ctr", f"--address={state}/containerd.sock", "--namespace=k8s.io", "images", "import", str(archive)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    archive.unlink()
