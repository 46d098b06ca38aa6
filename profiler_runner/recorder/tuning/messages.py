"""What the search asks of a trial's process, and the answers."""

from dataclasses import dataclass
from typing import Literal

from ..contract import Failure

Group = Literal["attention", "precision", "layout", "cudnn", "threads", "launch", "engine"]
"""Changes of one group exclude each other. An engine runs the model in place of eager torch."""


@dataclass
class Started:
    process_group: int


@dataclass
class AskOptions:
    pass


@dataclass
class Option:
    """What the search needs to know of a Change."""

    name: str
    group: Group
    keeps: list[str] | None
    includes: list[str]
    is_slow: bool
    is_lossy: bool
    has_file: bool
    missing: list[str]

    def combines_with(self, other: "Option") -> bool:
        return other.group != self.group and (self.keeps is None or other.name in self.keeps)


@dataclass
class Options:
    options: list[Option]
    batch_size: int
    can_vary_batch: bool
    has_real_inputs: bool
    libraries: list[str]
    """Those that each trial would spend seconds on importing."""


@dataclass
class Write:
    """Put tuned.py and any model file into `folder`, and beside it what the original makes of some inputs."""

    changes: list[str]
    batch_size: int
    folder: str


@dataclass
class Written:
    code: str
    usage: str


@dataclass
class Load:
    """Import the tuned.py of `folder`, and warm it up."""

    folder: str


@dataclass
class Loaded:
    peak_memory_mib: float | None


@dataclass
class Compare:
    pass


@dataclass
class Compared:
    error: float | None
    top_class_agreement: float | None
    samples: int


@dataclass
class TakeTurn:
    seconds: float


@dataclass
class Turn:
    latencies: list[float]
    seconds: float


@dataclass
class Trace:
    pass


@dataclass
class Traced:
    pass


Request = AskOptions | Write | Load | Compare | TakeTurn | Trace
Answer = Started | Options | Written | Loaded | Compared | Turn | Traced | Failure
