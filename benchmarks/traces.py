"""GPU traces of any size, laid out as torch writes them.

They repeat a recorded ResNet-50 training step, given kernels where it has none, or the trace that BENCH_TRACE names.
"""

import gzip
import itertools
import json
import os
from pathlib import Path
from typing import Any

from isal import igzip

from .processes import CACHE

Event = dict[str, Any]
_IDS = ("correlation", "External id", "external id", "Ev Idx", "Python id", "Python parent id", "Sequence number")
_WITHOUT_KERNEL = (
    "empty",
    "view",
    "stride",
    "resize",
    "aten::t",
    "detach",
    "aten::to",
    "result_type",
    "item",
    "scalar",
)


def trace_of(megabytes: int) -> Path:
    source = os.environ.get("BENCH_TRACE")
    path = CACHE / f"{Path(source).name if source else 'resnet50'}-{megabytes}" / "worker0.pt.trace.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        document = json.loads(gzip.decompress(Path(source).read_bytes())) if source else _recorded_step()
        _write_repeated(document, megabytes * 10**6, path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
    return path


def job_of(ranks: int) -> Path:
    """A folder with a trace of about 0.9 MB for each rank, or one copy of BENCH_TRACE for each."""
    source = os.environ.get("BENCH_TRACE")
    folder = CACHE / f"{Path(source).name if source else 'resnet'}-{ranks}-ranks"
    if not folder.exists():
        document = json.loads(gzip.decompress(Path(source).read_bytes())) if source else _recorded_step(small=True)
        header = {key: value for key, value in document.items() if key not in ("traceEvents", "distributedInfo")}
        events = ",\n".join(_laid_out(each, 0, 0) for each in document["traceEvents"] if "ts" in each)
        (part := folder.with_suffix(".part")).mkdir(parents=True, exist_ok=True)
        for rank in range(ranks):
            head = json.dumps(header | {"distributedInfo": {"rank": rank, "world_size": ranks}})[:-1]
            content = f'{head},\n  "traceEvents": [\n{events}\n  ]\n}}\n'.encode()
            (part / f"rank{rank}.pt.trace.json.gz").write_bytes(igzip.compress(content))
        part.rename(folder)
    return folder


def _recorded_step(small: bool = False) -> dict[str, Any]:
    import torch

    from .workloads import resnet

    model, images = (resnet.resnet18 if small else resnet.resnet50)(), torch.randn(2, 3, 64, 64)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-7, momentum=0.9)
    with (
        torch.profiler.profile(record_shapes=True, profile_memory=not small) as profiler,
        torch.profiler.record_function("ProfilerStep#1"),
    ):
        model(images).sum().backward()
        optimizer.step()
    profiler.export_chrome_trace(str(path := CACHE / "recorded.json"))
    document: dict[str, Any] = json.loads(path.read_bytes())
    operators = sorted(
        (each for each in document["traceEvents"] if each.get("cat") == "cpu_op"), key=lambda each: each["ts"]
    )
    for number, (operator, following) in enumerate(itertools.pairwise(operators)):
        is_leaf = following["ts"] >= operator["ts"] + operator["dur"]
        if (is_leaf and not any(word in operator["name"] for word in _WITHOUT_KERNEL)) or "convolution" in operator[
            "name"
        ]:
            document["traceEvents"] += _launch(operator, min(following["ts"] - operator["ts"], operator["dur"]), number)
    device = {
        "id": 0,
        "name": "NVIDIA H100 80GB HBM3",
        "totalGlobalMem": 80 << 30,
        "computeMajor": 9,
        "computeMinor": 0,
        "numSms": 132,
    }
    return document | {"deviceProperties": [device], "distributedInfo": {"rank": 0}}


def _launch(operator: Event, room: float, number: int) -> list[Event]:
    host, gpu = {"pid": operator["pid"], "tid": operator["tid"]}, {"pid": 0, "tid": 7}
    links, at = {"External id": operator["args"]["External id"], "correlation": number}, operator["ts"] + room / 4
    functor = f"at::native::{operator['name'][6:]}Functor<float>"
    name = f"void at::native::vectorized_elementwise_kernel<4, {functor}, std::array<char*, 3ul> >(int)"
    figures = {"queued": 0, "device": 0, "context": 1, "stream": 7, "registers per thread": 32, "shared memory": 0}
    figures |= {
        "blocks per SM": 5.939394,
        "warps per SM": 23.757576,
        "grid": [784, 1, 1],
        "block": [128, 1, 1],
        "est. achieved occupancy %": 37,
    }
    return [
        {
            "ph": "X",
            "cat": "cuda_runtime",
            "name": "cudaLaunchKernel",
            **host,
            "ts": at,
            "dur": round(room / 4, 3),
            "args": {**links, "cbid": 211},
        },
        {"ph": "s", "id": number, **host, "ts": at, "cat": "ac2g", "name": "ac2g"},
        {
            "ph": "X",
            "cat": "kernel",
            "name": name,
            **gpu,
            "ts": at + room / 2,
            "dur": round(room / 2, 3),
            "args": links | figures,
        },
        {"ph": "f", "id": number, **gpu, "ts": at + room / 2, "cat": "ac2g", "name": "ac2g", "bp": "e"},
    ]


def _write_repeated(document: dict[str, Any], size: int, path: Path) -> None:
    events = [
        each
        for each in document.pop("traceEvents")
        if each["ph"] != "M" and each.get("cat") != "Trace" and "cat" in each
    ]
    period = int(max(each["ts"] + each.get("dur", 0) for each in events) - min(each["ts"] for each in events)) + 100
    with path.open("w") as file:
        file.write(json.dumps(document, indent=2)[:-2] + ',\n  "traceEvents": [\n')
        for repeat in itertools.count():
            file.write((",\n" if repeat else "") + ",\n".join(_laid_out(each, repeat, period) for each in events))
            if file.tell() * (repeat + 1.5) / (repeat + 1) > size:
                break
        file.write("\n  ]\n}\n")


def _laid_out(original: Event, repeat: int, period: int) -> str:
    event, shift = dict(original, ts=round(original["ts"] + repeat * period, 3)), repeat * 10**6
    if event["name"].startswith("ProfilerStep#"):
        event["name"] = f"ProfilerStep#{int(event['name'][13:]) + 100 * repeat}"
    if "id" in event:
        event["id"] += shift
    args = {key: value + shift if key in _IDS and value else value for key, value in event.pop("args", {}).items()}
    inner = f',\n    "args": {{\n      {json.dumps(args)[1:-1]}\n    }}' if args else ""
    return f"  {{\n    {json.dumps(event)[1:-1]}{inner}\n  }}"
