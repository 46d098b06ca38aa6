"""`make test-gpu`: the GPU tests and targets in one run, on the Python that has torch, with or without an index.

It uses only the standard library, since it is what installs the rest.
"""

import argparse
import gzip
import importlib.metadata
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WHEELS, RESULTS = ROOT / "wheels", ROOT / "gpu-results"
_PREFIX = ROOT / ".tools" / "gpu"
_PACKAGES = Path(sysconfig.get_path("purelib", vars={"base": _PREFIX}))
_SECONDS = 470
_LARGEST_FIXTURE_BYTES = 200_000
_DEPENDENCIES = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
_NEEDED = (*(re.split("[^-\\w]", each)[0] for each in _DEPENDENCIES), "psutil", "pytest", "transformers")


def download(python_version: str) -> None:
    platforms = [f"--platform=manylinux_2_{glibc}_x86_64" for glibc in range(17, 29)]
    target = [f"--python-version={python_version}", "--only-binary=:all:", "--platform=manylinux2014_x86_64"]
    _pip("download", f"--dest={WHEELS}", *target, *platforms, *_NEEDED)


def check() -> int:
    deadline = time.monotonic() + _SECONDS
    if subprocess.run([sys.executable, "-c", "import torch; torch.cuda.init()"]).returncode:
        raise SystemExit(f"{sys.executable} has no torch that sees a GPU. Name another with PYTHON=.")
    install_what_is_missing()
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / "log.txt").unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as traces:
        search_path = os.pathsep.join(map(str, (ROOT, _PACKAGES)))
        os.environ.update(PYTHONPATH=search_path, GPU_TRACES=traces, PYTHONUNBUFFERED="1")
        # Without the main conftest.py, which needs more packages.
        passed = _run(deadline, "pytest", "tests/gpu", "--confcutdir=tests/gpu", "-v")
        _pack(Path(traces))
    return int(not (_run(deadline, "benchmarks", "gpu") and passed))


def _run(deadline: float, *arguments: str) -> bool:
    """Interrupted at the deadline, so that pytest still prints its failures."""
    limit = ["timeout", "--verbose", "--signal=INT", "--kill-after=8", str(max(1, int(deadline - time.monotonic())))]
    with subprocess.Popen(["tee", "--append", RESULTS / "log.txt"], stdin=subprocess.PIPE) as tee:
        command = [*limit, sys.executable, "-m", *arguments]
        return not subprocess.run(command, cwd=ROOT, stdout=tee.stdin, stderr=subprocess.STDOUT).returncode


def install_what_is_missing() -> None:
    sys.path.append(str(_PACKAGES))
    if missing := [package for package in _NEEDED if not any(importlib.metadata.distributions(name=package))]:
        source = ["--no-index", f"--find-links={WHEELS}"] if WHEELS.exists() else []
        try:
            # In two steps, since one would remove an outdated package from that Python itself.
            chosen = json.loads(_pip("install", "--dry-run", "--report=-", *source, *missing))["install"]
            files = [package["download_info"]["url"] for package in chosen]
            _pip(
                "install", f"--prefix={_PREFIX}", "--no-deps", "--ignore-installed", "--no-warn-script-location", *files
            )
        except subprocess.CalledProcessError:
            raise SystemExit(
                f"{', '.join(missing)} could not be installed. On a machine with a package index, run "
                f"`make gpu-wheels PYTHON_VERSION=3.{sys.version_info.minor}`, and copy wheels/ with the tree."
            ) from None


def _pip(*arguments: str) -> bytes:
    return subprocess.check_output([sys.executable, "-m", "pip", "--quiet", *arguments])


def _pack(traces: Path) -> None:
    """Without the machine's name and paths."""
    with zipfile.ZipFile(RESULTS / "traces.zip", "w") as archive:
        for file in sorted(traces.iterdir()):
            content = file.read_bytes()
            if file.suffix == ".gz":
                text = re.sub(rb'"(traceName|host_name)": ?"[^"]*"', rb'"\1": ""', gzip.decompress(content))
                content = gzip.compress(text, mtime=0)
            if len(content) <= _LARGEST_FIXTURE_BYTES:
                archive.writestr(file.name, content)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--download-for", metavar="PYTHON_VERSION", help="only fill wheels/, for another machine")
    if version := parser.parse_args().download_for:
        download(version)
    else:
        sys.exit(check())
