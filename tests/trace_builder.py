"""Builds GPU traces in Kineto's format, with a host that queues work and a GPU that runs it in order."""

import gzip
import itertools
import json
from contextlib import contextmanager

TENSOR_GEMM = "nvjet_tst_128x256_64x4_2x1_v_bz_coopA_TNN"
PLAIN_GEMM = "sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize128x128x8_stage3_warpsize2x2x1_ffma_aligna4_execute_kernel"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
H100 = "NVIDIA H100 80GB HBM3"
GIB = 1 << 30
PID, MAIN_THREAD = 4000, 4000


class TraceBuilder:
    """Times are microseconds."""

    def __init__(self, gpus=1, rank=None, world_size=None, device="Test GPU", pid=PID, later=0):
        self.events, self.now, self.streams = [], 5e12 + later, {}
        self.pid = pid
        self._ids, self._steps = itertools.count(1), itertools.count(1)
        device = {"name": device, "totalGlobalMem": 80 * GIB, "computeMajor": 9, "computeMinor": 0}
        self.header = {"schemaVersion": 1, "deviceProperties": [{"id": id, **device} for id in range(gpus)]}
        if rank is not None:
            self.header["distributedInfo"] = {"backend": "nccl", "rank": rank, "world_size": world_size}

    def _event(self, cat, name, ts, dur, args, pid=None, tid=MAIN_THREAD):
        pid = self.pid if pid is None else pid
        self.events.append(
            {"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args}
        )
        return self.events[-1]

    def spend(self, microseconds):
        self.now += microseconds

    @contextmanager
    def span(self, name, cat="cpu_op", **args):
        event = self._event(cat, name, self.now, 0, args)
        self.spend(1)
        yield
        self.spend(1)
        event["dur"] = self.now - event["ts"]

    @contextmanager
    def step(self):
        name, start = f"ProfilerStep#{next(self._steps)}", self.now
        with self.span(name, "user_annotation"):
            yield
        self._event("gpu_user_annotation", name, start, self.now - start, {}, pid=0, tid=7)

    def call(self, name, duration=4, cat="cuda_runtime"):
        correlation = next(self._ids)
        self._event(cat, name, self.now, duration, {"correlation": correlation})
        self.spend(duration)
        return correlation

    def enqueue(self, name, duration, correlation, cat="kernel", stream=7, device=0, not_before=0, **args):
        start = max(self.now, self.streams.get((device, stream), 0), not_before)
        self.streams[device, stream] = start + duration
        # A wrong "External id", as in many real traces.
        args |= {"External id": 999_999, "device": device, "stream": stream, "correlation": correlation}
        if cat == "kernel":
            args |= {"blocks per SM": 1.0, "est. achieved occupancy %": 50, "grid": [1, 1, 1], "block": [32, 1, 1]}
        self._event(cat, name, start, duration, args, pid=device, tid=stream)

    def compute(self, duration, operator="aten::mm", kernel=TENSOR_GEMM, device=0, lost=False, **args):
        with self.span(operator, **args):
            correlation = self.call("cuLaunchKernelEx", cat="cuda_driver")
            if not lost:
                self.enqueue(kernel, duration, correlation, device=device)

    def upload(self, duration, memory="Pageable"):
        with self.span("aten::copy_"):
            name = f"Memcpy HtoD ({memory} -> Device)"
            self.enqueue(name, duration, self.call("cudaMemcpyAsync"), "gpu_memcpy", bytes=64_000_000)

    def all_reduce(self, duration, after_compute=True, **args):
        with self.span("nccl:all_reduce", "user_annotation", **{"Input Dims": [[1000]], "Input type": ["float"]}):
            ready = self.streams.get((0, 7), 0) if after_compute else 0
            self.enqueue(ALL_REDUCE, duration, self.call("cudaLaunchKernel"), stream=20, not_before=ready, **args)

    def wait(self, operator="aten::item"):
        with self.span(operator):
            self.call("cudaStreamSynchronize", max(2, max(self.streams.values()) - self.now + 2))

    def load_batch(self, duration, loader="_SingleProcessDataLoaderIter"):
        with self.span(f"enumerate(DataLoader)#{loader}.__next__", "user_annotation"):
            self.spend(duration)

    def allocate(self, allocated, reserved):
        args = {"Device Type": 1, "Device Id": 0, "Addr": 1, "Bytes": 512}
        args |= {"Total Allocated": allocated, "Total Reserved": reserved}
        event = {
            "ph": "i",
            "cat": "cpu_instant_event",
            "s": "t",
            "name": "[memory]",
            "pid": self.pid,
            "tid": MAIN_THREAD,
        }
        self.events.append(event | {"ts": self.now, "args": args})

    def text(self, **layout):
        document = {**self.header, "traceEvents": self.events, "baseTimeNanoseconds": 1_700_000_000 * 10**9}
        return json.dumps(document, **layout).encode()

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(self.text()) if path.suffix == ".gz" else self.text(indent=1))
        return path


def inputs(*dims, dtype="c10::BFloat16", strides=None, values=None):
    """An operator's recorded arguments; an empty shape is a scalar."""
    args = {"Input Dims": list(dims), "Input type": [dtype if each else "Scalar" for each in dims]}
    return args | ({"Input Strides": strides} if strides else {}) | ({"Concrete Inputs": values} if values else {})


def steps_of(body, count=4, **header):
    trace = TraceBuilder(**header)
    for _ in range(count):
        with trace.step():
            body(trace)
    return trace


def training_step(trace):
    """5 ms of loading, 1 ms of copying, 8 ms of kernels and 2 ms of communication, one after the other."""
    trace.load_batch(5000)
    trace.upload(1000)
    trace.allocate(2 * GIB, 3 * GIB)
    trace.compute(6000, **{"Input Dims": [[1000, 2000], [2000, 3000]], "Input type": ["c10::Half", "c10::Half"]})
    with trace.span("aten::relu"):
        trace.compute(2000, "aten::clamp_min", "elementwise_kernel")
    trace.all_reduce(2000)
    trace.allocate(GIB, 3 * GIB)
    trace.wait()


def rank_of(rank, size, slow_rank=None, **header):
    """A rank of a job in which the others wait 3 ms a step for `slow_rank`."""

    def step(trace):
        late = 0 if slow_rank is None else 3000
        trace.compute(4000 + late * (rank == slow_rank))
        trace.all_reduce(200 + late * (rank != slow_rank))
        trace.wait()

    return steps_of(step, rank=rank, world_size=size, **{"gpus": size, "pid": PID + rank} | header)
