"""GPU workloads with one planted fault each, and their cured twins.

`python tests/gpu/planted_faults.py NAME FOLDER` records one, such as `HostSync`, `HostSync-cured` or `training`.
"""

import json
import sys
import time
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile, schedule
from torch.utils.data import DataLoader, Dataset


def matrix_work(products=6, size=8192, dtype=torch.bfloat16):
    matrix = torch.randn(size, size, device="cuda", dtype=dtype)

    def step():
        for _ in range(products):
            result = matrix @ matrix
        return result

    return step


class SlowSamples(Dataset):
    def __len__(self):
        return 1000

    def __getitem__(self, index):
        time.sleep(0.02)
        return torch.zeros(8)


def input_bound(cured):
    batches = iter(DataLoader(SlowSamples(), num_workers=8 if cured else 0))
    work = matrix_work()
    return lambda: (next(batches), work())


def launch_bound(cured):
    values = torch.ones(1024, device="cuda")

    def step():
        for _ in range(100):
            values.add_(1)

    if not cured:
        return step
    graph = torch.cuda.CUDAGraph()
    step()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def host_sync(cured):
    work = matrix_work(products=1)

    def step():
        for _ in range(6):
            corner = work()[0, 0]
            if not cured:
                corner.item()
            spin(0.0007)

    return step


def host_bound(cured):
    work = matrix_work(products=3)
    return lambda: (spin(0 if cured else 0.02), work())


def slow_transfer(cured):
    batch = torch.zeros(16 << 20, pin_memory=cured)
    work = matrix_work(products=12)
    return lambda: (batch.to("cuda", non_blocking=cured), work())


def tensor_cores_unused(cured):
    return matrix_work(products=2, dtype=torch.bfloat16 if cured else torch.float32)


def memory_pressure(cured):
    total = torch.cuda.get_device_properties(0).total_memory
    held = torch.empty(int(total * (0.3 if cured else 0.93)), dtype=torch.uint8, device="cuda")
    work = matrix_work()
    return lambda: (held, work())


FAULTS = {
    "InputBound": input_bound,
    "LaunchBound": launch_bound,
    "HostSync": host_sync,
    "HostBound": host_bound,
    "SlowTransfer": slow_transfer,
    "TensorCoresUnused": tensor_cores_unused,
    "MemoryPressure": memory_pressure,
}


class Attention(torch.nn.Module):
    def forward(self, images):
        heads = images.flatten(2).reshape(8, 4, 256, 64)
        return torch.nn.functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True)


def training():
    layers = torch.nn.Conv2d(16, 64, 3, stride=2, padding=1), Attention(), torch.nn.Linear(64, 32)
    model = torch.nn.Sequential(*layers).to("cuda", torch.bfloat16)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    images = torch.randn(8, 16, 64, 64, device="cuda", dtype=torch.bfloat16)

    def step():
        optimizer.zero_grad()
        model(images).sum().backward()
        optimizer.step()

    return step


def spin(seconds):
    until = time.perf_counter() + seconds
    while time.perf_counter() < until:
        pass


def record(step, path, with_stack=False):
    """Trace three steps into the gzipped `path`; return torch's own self times by operator."""
    for _ in range(10):
        step()
    torch.cuda.synchronize()
    with profile(
        activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA],
        schedule=schedule(wait=0, warmup=1, active=3, repeat=1),
        record_shapes=True,
        profile_memory=True,
        with_stack=with_stack,
    ) as profiler:
        for _ in range(4):
            step()
            profiler.step()
    profiler.export_chrome_trace(str(path))
    return {
        row.key: {"selfCpuUs": row.self_cpu_time_total, "selfGpuUs": row.self_device_time_total}
        for row in profiler.key_averages()
        if row.key.startswith("aten::")
    }


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    if name == "training":
        self_times = record(training(), folder / "training.json.gz", with_stack=True)
        (folder / "training-key-averages.json").write_text(json.dumps(self_times, indent=1) + "\n")
    else:
        record(FAULTS[name.removesuffix("-cured")](cured=name.endswith("-cured")), folder / f"{name}.json.gz")
