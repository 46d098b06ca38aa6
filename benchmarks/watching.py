"""What watching a script costs it, and how the cost and the report grow with its steps."""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from .processes import MODELPROFILE, manifest, peak_mib_of, profile
from .results import show

# The cost is far below the noise between two runs, so one run takes turns between steps that are watched and steps
# for which our hooks are unwrapped and the sampler and the supervisor are frozen.
_IN_TURNS = """
import json, os, psutil, signal, sys, time, torch
from torch.utils.data.dataloader import _BaseDataLoaderIter as Iterator
model = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(10)))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-7)
supervisor = psutil.Process(int(os.environ["MODELPROFILE_SUPERVISOR"]))
hooks = [(type(optimizer), "step"), (torch.autograd, "_engine_run_backward"), (Iterator, "__next__")]
hooks = [(owner, name, getattr(owner, name)) for owner, name in hooks]

def steps(count, batches):
    began = time.perf_counter()
    for _ in range(count):
        model(next(batches)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    return (time.perf_counter() - began) / count

def batches_of(size):
    return iter(torch.utils.data.DataLoader(torch.randn(1, size, 256).expand(10**6, -1, -1), None))

size = min(range(32, 513, 32), key=lambda size: abs(min(steps(10, batches_of(size)) for _ in range(3)) - 0.005))
batches, pairs = batches_of(size), []
for turn in range(int(sys.argv[2])):
    times = {}
    for watched in (turn % 2, 1 - turn % 2):
        watchers = [supervisor, *(each for each in supervisor.children() if each.name() == "py-spy")]
        for watcher in watchers:
            watcher.send_signal(signal.SIGCONT if watched else signal.SIGSTOP)
        for owner, name, hook in hooks:
            setattr(owner, name, hook if watched else hook.__wrapped__)
        steps(2, batches)  # The sampler catches up on what it missed.
        times[watched] = steps(50, batches)
    pairs.append((times[0], times[1]))
for watcher in watchers:
    watcher.resume()
open(sys.argv[1], "w").write(json.dumps(pairs))
"""
_MANY_STEPS = """
import sys, torch
model = torch.nn.Linear(8, 8)
optimizer = torch.optim.SGD(model.parameters(), lr=0)
for _ in range(int(sys.argv[1])):
    model(torch.ones(4, 8)).sum().backward()
    optimizer.step()
"""
_PAIRS = 200


def _overhead() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", _IN_TURNS, f"{folder}/pairs", str(_PAIRS)]
        profile(script={"command": command}, benchmark={"requests": 10**6}, gpus=0)
        pairs = json.loads(Path(folder, "pairs").read_text())
    step, costs = statistics.median(plain for plain, _ in pairs), [100 * (on / off - 1) for off, on in pairs]
    # Without the highest and lowest tenth, in which the machine changed its speed.
    middle = sorted(costs)[_PAIRS // 10 : -_PAIRS // 10]
    error = 2 * statistics.stdev(middle) / len(middle) ** 0.5
    show(f"Watching adds to a step of {1000 * step:.1f} ms (±{error:.2f})", statistics.fmean(middle), "%", at_most=1)


def _long_run(steps: int) -> tuple[float, float]:
    """The peak memory of all processes in MiB, and the size of report.json in kB."""
    spec = {"script": {"command": [sys.executable, "-c", _MANY_STEPS, str(steps)], "runToEnd": True}, "gpus": 0}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "profile.json").write_text(json.dumps(manifest("long", spec | {"benchmark": {"requests": 100}})))
        memory = peak_mib_of(MODELPROFILE, "run", f"{folder}/profile.json", f"--output={folder}")
        return memory, next(Path(folder).glob("*/report.json")).stat().st_size / 1000


def main() -> None:
    _overhead()
    first_memory, first_size = _long_run(10_000)
    show(f"10,000 steps: peak memory, with a report of {first_size:.0f} kB", first_memory, "MiB")
    for steps in (100_000, 1_000_000):
        memory, size = _long_run(steps)
        show(f"{steps:,} steps: peak memory", memory, "MiB", at_most=round(1.25 * first_memory))
        show(f"{steps:,} steps: report.json", size, "kB", at_most=round(2 * first_size))
