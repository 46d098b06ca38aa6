"""The parts of Kineto's JSON that we read. Everything else is skipped by the decoder."""

from enum import Enum

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

_NO_LIST = Raw(b"[]")


class Kind(Enum):
    OPERATOR = "operator"
    CALL = "call"
    """A call into the CUDA or HIP runtime or driver."""
    KERNEL = "kernel"
    COPY = "copy"
    FRAME = "frame"
    INSTANT = "instant"


# Both today's categories and those of 2021; schemaVersion does not tell them apart.
KIND_OF_CATEGORY = {
    **dict.fromkeys(("cpu_op", "user_annotation", "Operator"), Kind.OPERATOR),
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "Runtime"), Kind.CALL),
    **dict.fromkeys(("kernel", "Kernel"), Kind.KERNEL),
    **dict.fromkeys(("gpu_memcpy", "gpu_memset", "Memcpy", "Memset"), Kind.COPY),
    "python_function": Kind.FRAME,
    **dict.fromkeys(("cpu_instant_event", ""), Kind.INSTANT),
}


class Args(Struct, gc=False, frozen=True):
    correlation: int = -1
    device: int | None = None
    bytes: int = 0
    sequence: int = field(name="Sequence number", default=-1)
    dims: Raw = field(name="Input Dims", default=_NO_LIST)
    types: Raw = field(name="Input type", default=_NO_LIST)
    values: Raw = field(name="Concrete Inputs", default=_NO_LIST)
    stack: str = field(name="Call stack", default="")
    module: str = field(name="Module Hierarchy", default="")
    device_type: int = field(name="Device Type", default=0)
    device_id: int = field(name="Device Id", default=-1)
    allocated: int = field(name="Total Allocated", default=-1)
    reserved: int = field(name="Total Reserved", default=-1)


class Event(Struct, gc=False):
    cat: str = ""
    name: str = ""
    pid: int | str = 0
    tid: int | str = 0
    ts: float = 0.0
    dur: float = 0.0
    args: Args = Args()


class DeviceProperties(Struct, rename="camel"):
    id: int = 0
    name: str = ""
    total_global_mem: int = 0
    compute_major: int = 0
    compute_minor: int = 0


class DistributedInfo(Struct):
    rank: int | None = None
    world_size: int | None = None


class Document(Struct, rename="camel"):
    trace_events: list[Event]
    device_properties: list[DeviceProperties] | None = None
    distributed_info: DistributedInfo | None = None
    base_time_nanoseconds: int | None = None


# Not strict, since ROCm writes some numbers as strings.
decode_document = Decoder(Document, strict=False).decode
decode_event = Decoder(Event, strict=False).decode
