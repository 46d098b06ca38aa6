"""The parts of Kineto's JSON that we read. Everything else is skipped by the decoder."""

from enum import IntEnum, auto
from typing import NamedTuple

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

LABEL_CATEGORY = "user_annotation"
NO_LIST = Raw(b"[]")


class Kind(IntEnum):
    OPERATOR = auto()
    CALL = auto()
    """A call into the device's runtime or driver."""
    KERNEL = auto()
    COPY = auto()
    FRAME = auto()
    INSTANT = auto()
    NO_WORK = auto()
    """Arrows, and marks that repeat other events."""
    UNKNOWN = auto()


# Both today's categories and those of 2021; schemaVersion does not tell them apart.
KIND_OF_CATEGORY = {
    **dict.fromkeys(("cpu_op", LABEL_CATEGORY, "Operator"), Kind.OPERATOR),
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "Runtime", "xpu_runtime", "xpu_driver", "mtia_runtime"), Kind.CALL),
    **dict.fromkeys(("privateuse1_runtime", "privateuse1_driver"), Kind.CALL),
    **dict.fromkeys(("kernel", "Kernel", "mtia_ccp_events"), Kind.KERNEL),
    **dict.fromkeys(("gpu_memcpy", "gpu_memset", "Memcpy", "Memset"), Kind.COPY),
    "python_function": Kind.FRAME,
    **dict.fromkeys(("cpu_instant_event", ""), Kind.INSTANT),
    **dict.fromkeys(("ac2g", "async", "async_cpu_to_gpu", "async_gpu", "fwdbwd", "forward_backward"), Kind.NO_WORK),
    **dict.fromkeys(("gpu_user_annotation", "cuda_sync", "cuda_event", "overhead", "Trace"), Kind.NO_WORK),
    **dict.fromkeys(("external_correlation", "cuda_profiler_range", "mtia_insight", "mtia_counters"), Kind.NO_WORK),
}


class Args(Struct, gc=False, frozen=True):
    external: int = field(name="External id", default=-1)
    correlation: int = -1
    device: int | None = None
    bytes: int = 0
    sequence: int = field(name="Sequence number", default=-1)
    dims: Raw = field(name="Input Dims", default=NO_LIST)
    types: Raw = field(name="Input type", default=NO_LIST)
    strides: Raw = field(name="Input Strides", default=NO_LIST)
    values: Raw = field(name="Concrete Inputs", default=NO_LIST)
    stack: str = field(name="Call stack", default="")
    module: str = field(name="Module Hierarchy", default="")
    device_type: int = field(name="Device Type", default=0)
    device_id: int = field(name="Device Id", default=-1)
    address: int = field(name="Addr", default=0)
    change: int = field(name="Bytes", default=0)
    allocated: int = field(name="Total Allocated", default=-1)
    reserved: int = field(name="Total Reserved", default=-1)
    collective: str = field(name="Collective name", default="")
    elements_in: int = field(name="In msg nelems", default=0)
    elements_out: int = field(name="Out msg nelems", default=0)
    dtype: Raw = NO_LIST
    group_size: int = field(name="Group size", default=0)
    group: Raw = field(name="Process Group Ranks", default=NO_LIST)


class Message(NamedTuple):
    """What torch records on a collective's kernel."""

    collective: str
    elements: int
    dtype: str
    group_size: int
    group: bytes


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
    pg_count: int | None = None


class Document(Struct, rename="camel"):
    trace_events: list[Event]
    device_properties: list[DeviceProperties] | None = None
    distributed_info: DistributedInfo | None = None
    base_time_nanoseconds: int | None = None
    host_name: str | None = field(name="host_name", default=None)


# Not strict, since ROCm writes some numbers as strings.
decode_document = Decoder(Document, strict=False).decode
decode_event = Decoder(Event, strict=False).decode
