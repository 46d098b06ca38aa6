"""Fetches the programs that development needs."""

import asyncio
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CHART = ROOT / "helm" / "modelprofile"
_PREFIX = ROOT / ".tools" / "kubernetes"
_PACKAGES = (
    "kubernetes-server=1.34",
    "kubernetes-node=1.34",
    "kubernetes-client=1.34",
    "kubernetes-helm",
    "etcd",
    "coredns",
)


def kubernetes_program(name: str) -> str:
    """The path of kubectl, helm, etcd or a Kubernetes component, installed from conda-forge on first use."""
    installed = _PREFIX / "installed"
    if not installed.exists():
        install_from_conda_forge(_PACKAGES, _PREFIX)
        installed.touch()
    return str(_PREFIX / "bin" / name)


def install_from_conda_forge(packages: Sequence[str], folder: Path, used_at: Path | None = None) -> None:
    import rattler

    async def install() -> None:
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, folder, show_progress=False, alternative_target_prefix=used_at)

    asyncio.run(install())


def azurite() -> str:
    """Azure Storage's emulator, installed from npm on first use."""
    folder = ROOT / ".tools" / "azurite"
    program = folder / "node_modules" / ".bin" / "azurite-blob"
    if not program.exists():
        ensure_debian_packages({"npm": "npm"})
        subprocess.run(
            ["npm", "install", "--silent", "--ignore-scripts", f"--prefix={folder}", "azurite@3.38"], check=True
        )
    return str(program)


def ensure_debian_packages(packages: dict[str, str]) -> None:
    """`packages` maps each package to a program or file that shows it is there."""
    search = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    missing = [name for name, sign in packages.items() if not (shutil.which(sign, path=search) or Path(sign).is_file())]
    if not missing:
        return
    if os.geteuid() or not shutil.which("apt-get"):
        raise SystemExit(f"Install these first (Debian's names): {' '.join(missing)}")
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    subprocess.run(["apt-get", "update", "-qq"], check=False)  # One unreachable source need not stop the rest.
    install = ["apt-get", "install", "-qq", "--yes", "--no-install-recommends", *missing]
    subprocess.run(install, check=True, env=environment, stdout=subprocess.DEVNULL)
