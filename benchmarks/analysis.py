"""`modelprofile analyze` beside torch-tb-profiler and HolisticTraceAnalysis, as whole processes."""

import subprocess
import sys
import tempfile
from pathlib import Path

from . import savings
from .processes import CACHE, MODELPROFILE, peak_mib_of, seconds_of
from .results import show
from .traces import job_of, trace_of

_PEERS = {
    "torch-tb-profiler": """
import sys, tempfile
from torch_tb_profiler.profiler.data import RunProfileData
from torch_tb_profiler.profiler.run_generator import RunGenerator
data = RunProfileData.parse("worker0", None, sys.argv[1], tempfile.gettempdir())
RunGenerator("worker0", None, data).generate_run_profile()
""",
    "HolisticTraceAnalysis": """
import os, sys
from hta.trace_analysis import TraceAnalysis
analysis = TraceAnalysis(trace_files={0: sys.argv[1]}, trace_dir=os.path.dirname(sys.argv[1]))
analysis.get_temporal_breakdown(visualize=False)
analysis.get_gpu_kernel_breakdown(visualize=False)
""",
}


def _peers_python() -> Path:
    environment = CACHE / "peers"
    if not (environment / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        packages = ["HolisticTraceAnalysis", "ijson", "torch-tb-profiler", "tensorboard>=2.21"]
        subprocess.run([environment / "bin" / "pip", "install", "--quiet", *packages], check=True)
        (environment / "installed").touch()
    return environment / "bin" / "python"


def _beside_peers() -> None:
    python, ours = _peers_python(), {}
    for megabytes, speedup in ((3, 1), (300, 20)):
        trace = trace_of(megabytes)
        size, command = f"{trace.stat().st_size / 1e6:.0f} MB", (MODELPROFILE, "analyze", trace, "--json")
        ours[megabytes] = seconds_of(*command, repeats=5)
        show(f"{size}: analyze --json", ours[megabytes], "s")
        peers = {
            name: seconds_of(python, "-c", code, trace, repeats=3 if megabytes < 100 else 1)
            for name, code in _PEERS.items()
        }
        for name, seconds in peers.items():
            show(f"{size}: {name}", seconds, "s")
        best = min(peers, key=peers.__getitem__)
        show(f"{size}: times faster than {best}", peers[best] / ours[megabytes], at_least=speedup)
        with tempfile.TemporaryDirectory() as output:
            written = seconds_of(*command, "--output", output)
        show(f"{size}: with the results folder, times as long", written / ours[megabytes], at_most=3)
    memory, theirs = peak_mib_of(*command), peak_mib_of(python, "-c", _PEERS[best], trace)
    show(f"{size}: peak memory, against {theirs:.0f} MiB of {best}", memory, "MiB", at_most=round(theirs / 4))
    huge = (MODELPROFILE, "analyze", trace_of(3000), "--json")
    show("3 GB: times as long as 300 MB", seconds_of(*huge) / ours[300], at_most=12)
    with tempfile.TemporaryDirectory() as output:
        show("3 GB: peak memory with the results folder", peak_mib_of(*huge, "--output", output), "MiB")


def _large_job() -> None:
    with tempfile.TemporaryDirectory() as output:
        command = (MODELPROFILE, "analyze", job_of(1024), "--output", output)
        show("1,024 ranks, with the results folder", seconds_of(*command), "s", at_most=12)
        show("1,024 ranks: peak memory", peak_mib_of(*command), "MiB", at_most=500)
        show("1,024 ranks: the page", next(Path(output).glob("*/report.html")).stat().st_size / 1e6, "MB", at_most=10)


def main() -> None:
    _beside_peers()
    _large_job()
    savings.main()
