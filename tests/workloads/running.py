"""Jobs that run until they are stopped, and know nothing of us: `running.py NAME`. Each prints its steps' times."""

import ctypes
import itertools
import os
import signal
import subprocess
import sys
import time

import torch
from torch import nn

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


class Samples(torch.utils.data.Dataset):
    def __init__(self, seconds):
        self.seconds = seconds

    def __len__(self):
        return 10**7

    def __getitem__(self, _):
        time.sleep(self.seconds)
        return torch.ones(256)


def train(model, batches, between=lambda: None):
    optimizer = torch.optim.SGD(model.parameters(), 1e-6)
    ended = time.perf_counter()
    for batch in batches:
        between()
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()
        began, ended = ended, time.perf_counter()
        print(f"step {time.time():.3f} {1000 * (ended - began):.3f}", flush=True)


def layers(width=256):
    return nn.Sequential(nn.Linear(256, width), nn.ReLU(), nn.Linear(width, 8))


def slow_loader():
    train(layers(), torch.utils.data.DataLoader(Samples(0.02), batch_size=4))


def own_profiler():
    with torch.profiler.profile():
        slow_loader()


def straggler():
    rank = int(os.environ["JOB_COMPLETION_INDEX"])
    torch.distributed.init_process_group("gloo", rank=rank, world_size=2)
    model = nn.parallel.DistributedDataParallel(layers())
    train(model, itertools.repeat(torch.ones(4, 256)), lambda: time.sleep(0.1 if rank else 0.01))


def computing(between=lambda: None):
    train(layers(4096), itertools.repeat(torch.ones(256, 256)), between)


def in_even_seconds(parity=0):
    # Whether glibc gives memory back between steps differs by chance between processes, and costs a third of a step.
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 1 << 30)
    ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 32 << 20)
    computing(lambda: time.sleep(0 if int(time.time()) % 2 == parity else 1 - time.time() % 1))


def in_odd_seconds():
    in_even_seconds(1)


def serving(rows=256, pause=0.002):
    model, batch = layers(4096), torch.ones(rows, 256)
    while True:
        model(batch) if rows > 1 else batch + 1
        print(f"step {time.time():.3f}", flush=True)
        time.sleep(pause)


def frontend():
    serving(1, 0.1)


def restarting_launcher():
    time.sleep(2)  # Until the sidecar knows it as the parent.
    for child in [subprocess.Popen([sys.executable, __file__, "brief"]) for _ in range(3)]:
        child.wait()
    time.sleep(6)  # Until the sidecar has missed them.
    subprocess.run([sys.executable, __file__, "rank"])


def brief():
    time.sleep(4)


def rank():
    parent = os.getppid()
    train(layers(), itertools.takewhile(lambda _: os.getppid() == parent, Samples(0.02)))


def idle():
    time.sleep(10**6)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    torch.set_num_threads(1)
    globals()[sys.argv[1]]()
