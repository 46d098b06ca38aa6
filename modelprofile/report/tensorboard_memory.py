"""Which runs the profiler plugin can hold, given that traces are loaded one at a time."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from ..api.report import TENSORBOARD_SUFFIX
from .tensorboard_runs import MOST_LOADED_RUNS

# With a margin over what real traces take: the server and the process that loads, then multiples of a trace's size.
_BASE_BYTES = 400 << 20
_HELD_FOR_A_BYTE = 4.5
_MORE_WHILE_LOADING = 4.5
_LEAST_PACKING = 5
NOT_AMONG_NEWEST = f"it holds only the {MOST_LOADED_RUNS} newest runs"


@dataclass
class Choice:
    runs: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason, by the run's name."""


def choose_runs(runs: dict[str, Path], memory_bytes: int) -> Choice:
    """The first runs that fit together; one that would not fit even alone is passed over."""
    choice, held, full = Choice(), list[int](), None
    limit = f"TensorBoard has {memory_bytes >> 20:,} MiB of memory"
    for name, folder in runs.items():
        sizes = [] if full else [_unpacked_size(trace) for trace in traces_in(folder)]
        if full:
            choice.left_out[name] = full
        elif not sizes:
            choice.left_out[name] = "there is no trace"
        elif (needed := memory_needed(sizes)) > memory_bytes:
            choice.left_out[name] = f"the traces need about {needed >> 20:,} MiB, and {limit}"
        elif memory_needed(held + sizes) > memory_bytes:
            choice.left_out[name] = full = f"{limit}, which newer runs fill"
        else:
            choice.runs.append(name)
            held += sizes
            full = NOT_AMONG_NEWEST if len(choice.runs) == MOST_LOADED_RUNS else None
    return choice


def traces_in(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"*{TENSORBOARD_SUFFIX}"))


def memory_needed(sizes: list[int]) -> int:
    return int(_BASE_BYTES + _HELD_FOR_A_BYTE * sum(sizes) + _MORE_WHILE_LOADING * max(sizes))


def _unpacked_size(trace: Path) -> int:
    """0 for a file that cannot be read, which takes no memory; loading it tells what is wrong."""
    try:
        with trace.open("rb") as file:
            packed = file.seek(-4, os.SEEK_END)
            size = int.from_bytes(file.read(), "little")
    except OSError:
        return 0
    # gzip ends with the size modulo 4 GiB, so for the largest files only the packed size tells.
    return max(size, _LEAST_PACKING * packed)
