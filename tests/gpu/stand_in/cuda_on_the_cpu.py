"""Stands in for one GPU, so that the recorder's CUDA branches run without one. It shows nothing about speed.

Tensors stay on the CPU, and each matrix product gets a kernel in the trace.
"""

import contextlib
import json
import time
from pathlib import Path
from types import SimpleNamespace

import torch
from torch.profiler import ProfilerActivity, profile
from torch.utils._pytree import tree_leaves

NAME, MEMORY = "Stand-in GPU", 16 << 30
state = SimpleNamespace(is_initialized=False, captured=None)


def is_cuda(value):
    return isinstance(value, torch.device | str) and str(value).startswith("cuda")


class OnTheCpu(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), options=None):
        options = options or {}
        if function is not torch.device and any(map(is_cuda, (*arguments, *options.values()))):
            state.is_initialized = True
            if function is torch.empty and isinstance(arguments[0], int) and 4 * arguments[0] > MEMORY:
                raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 GiB")
            arguments = ["cpu" if is_cuda(each) else each for each in arguments]
            options = {name: "cpu" if is_cuda(each) else each for name, each in options.items()}
        result = function(*arguments, **options)
        if state.captured is not None:
            state.captured.append((function, arguments, options, result))
        return result


class Event:
    def __init__(self, enable_timing=False):
        self.is_timed, self.queries = enable_timing, 0

    def record(self, stream=None):
        self.time = time.perf_counter()

    def query(self):
        """As a GPU does, it lags behind the host."""
        self.queries += 1
        return self.queries > 2

    def synchronize(self):
        self.queries = 3

    def elapsed_time(self, end):
        assert self.is_timed and end.queries > 2, "Both events must be completed"
        return 1000 * (end.time - self.time)


class Stream:
    def __init__(self, device=None):
        self.synchronize = self.wait_stream = lambda *_: None


class CUDAGraph:
    def replay(self):
        with torch.no_grad():
            for function, arguments, options, result in self.calls:
                for old, new in zip(tree_leaves(result), tree_leaves(function(*arguments, **options)), strict=True):
                    if isinstance(old, torch.Tensor):
                        old.copy_(new)


@contextlib.contextmanager
def graph(target, stream=None):
    state.captured = target.calls = []
    yield
    state.captured = None


def synchronize(device=None):
    assert state.captured is None, "operation not permitted when stream is capturing"


def nothing(*_, **__):
    return None


vars(torch.cuda).update(
    is_available=lambda: True,
    is_initialized=lambda: state.is_initialized,
    is_current_stream_capturing=lambda: state.captured is not None,
    device_count=lambda: 1,
    current_device=lambda: 0,
    get_device_name=lambda *_: NAME,
    get_device_capability=lambda *_: (8, 0),
    get_device_properties=lambda _: SimpleNamespace(uuid="stand-in", total_memory=MEMORY),
    max_memory_allocated=lambda *_: 100 << 20,
    memory_allocated=lambda *_: 50 << 20,
    memory_snapshot=list,
    current_stream=Stream,
    stream=contextlib.nullcontext,
    device=contextlib.nullcontext,
    **{each.__name__: each for each in (Event, Stream, CUDAGraph, graph, synchronize)},
    **dict.fromkeys(("set_device", "reset_peak_memory_stats", "empty_cache", "manual_seed_all"), nothing),
)
torch.cuda.memory._snapshot = lambda: {"segments": []}
OnTheCpu().__enter__()

init_process_group, make_data_parallel = (
    torch.distributed.init_process_group,
    torch.nn.parallel.DistributedDataParallel.__init__,
)
torch.distributed.init_process_group = lambda backend: init_process_group({"nccl": "gloo"}[backend])
torch.nn.parallel.DistributedDataParallel.__init__ = lambda self, model, _=None, **options: make_data_parallel(
    self, model, **options
)

make_profiler, export = profile.__init__, profile.export_chrome_trace


def make_cpu_profiler(self, *, activities, **options):
    make_profiler(self, activities=[ProfilerActivity.CPU], **options)
    self.has_kernels = ProfilerActivity.CUDA in activities


def export_with_kernels(self, path):
    export(self, path)
    trace = json.loads(Path(path).read_text())
    products = [event for event in trace["traceEvents"] if event["name"] in ("aten::mm", "aten::addmm")]
    for number, event in enumerate(products if self.has_kernels else ()):
        arguments = {"correlation": number, "device": 0, "stream": 7}
        launch = {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": event["ts"] + 0.01, "dur": 0.01}
        kernel = {"cat": "kernel", "name": "gemm", "pid": 0, "tid": 7}
        trace["traceEvents"] += [event | each | {"args": arguments} for each in (launch, kernel)]
    Path(path).write_text(json.dumps(trace))


profile.__init__, profile.export_chrome_trace = make_cpu_profiler, export_with_kernels
