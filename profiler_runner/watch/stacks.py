"""One process's sampled stacks: where its time went, as spots and as a flame graph."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, NonNegativeInt, model_validator

from modelprofile.api.base import Record
from modelprofile.api.watch import Flame, FlameNode, Place, Spot

Stack = tuple[Place, ...]
"""The outermost first."""
Weighted = Iterable[tuple[Stack, float]]
_MOST_NODES = 600
_SMALLEST_SPOT = 0.05
# torch's ways into a module or through a decorator, which say nothing.
_PASSING = ("_wrapped_call_impl", "_call_impl", "inner", "decorate_context", "wrapper", "_fn", "_use_grad")


class StackSamples(Record):
    places: list[Place]
    stacks: list[list[NonNegativeInt]]
    times: list[float]
    seconds: list[NonNegativeFloat]
    stack_numbers: list[NonNegativeInt]

    @model_validator(mode="after")
    def _check_numbers(self) -> Self:
        known = all(stack and max(stack) < len(self.places) for stack in self.stacks)
        same_length = len(self.times) == len(self.seconds) == len(self.stack_numbers)
        if not known or not same_length or max(self.stack_numbers, default=-1) >= len(self.stacks):
            raise ValueError("its lists do not fit each other")
        return self


class Samples:
    def __init__(self, stored: StackSamples | None) -> None:
        stored = stored or StackSamples(places=[], stacks=[], times=[], seconds=[], stack_numbers=[])
        self.stacks: list[Stack] = [tuple(stored.places[number] for number in stack) for stack in stored.stacks]
        self.times, self.seconds = np.array(stored.times, float), np.array(stored.seconds, float)
        self.numbers = np.array(stored.stack_numbers, np.intp)

    def __len__(self) -> int:
        return len(self.times)

    def totals(self, chosen: NDArray[np.bool_] | slice = slice(None)) -> list[tuple[Stack, float]]:
        seconds = np.bincount(self.numbers[chosen], self.seconds[chosen], len(self.stacks)).tolist()
        return [(stack, total) for stack, total in zip(self.stacks, seconds, strict=True) if total]


def bare_name(place: Place) -> str:
    return place.function.rpartition(".")[2]


def is_named(place: Place) -> bool:
    """Time in a comprehension or a lambda counts for the function around it."""
    return not bare_name(place).startswith("<") or place.function == "<module>"


def is_loading(stack: Stack) -> bool:
    return any(place.file == "torch/utils/data/dataloader.py" for place in stack)


def is_compiling(stack: Stack) -> bool:
    return any(place.file == "torch/_dynamo/convert_frame.py" for place in stack)


def spots_outside_torch(usual: list[tuple[Stack, float]]) -> list[Spot]:
    def holder(stack: Stack) -> Place | None:
        innermost = next((place for place in reversed(stack) if place.origin != "Python"), None)
        if not innermost or innermost.origin == "Torch" or is_loading(stack):
            return None
        return _innermost_owner(stack)

    return _spots(usual, holder, sum(seconds for _, seconds in usual))[:3]


def loading_spot(samples: Weighted) -> Spot | None:
    """Of the time in which a batch was being made."""
    fetching = []
    for stack, seconds in samples:
        fetch = next((at for at, place in enumerate(stack) if place.file == "torch/utils/data/_utils/fetch.py"), None)
        if fetch is not None:
            fetching.append((stack[fetch:], seconds))
    return next(iter(_spots(fetching, _innermost_owner, sum(seconds for _, seconds in fetching))), None)


def _innermost_owner(stack: Stack) -> Place | None:
    """The user's own function if there is one, since that is what they can change."""
    named = [place for place in reversed(stack) if is_named(place)]
    return next((place for origin in ("User", "Library", "Torch") for place in named if place.origin == origin), None)


def _spots(samples: Weighted, holder: Callable[[Stack], Place | None], total: float) -> list[Spot]:
    functions: defaultdict[tuple[str, str], Counter[Place]] = defaultdict(Counter)
    for stack, seconds in samples:
        if place := holder(stack):
            functions[place.function, place.file][place] += seconds  # type: ignore[assignment]
    spots = (Spot(place=lines.most_common(1)[0][0], share=lines.total() / total) for lines in functions.values())
    return sorted((spot for spot in spots if spot.share >= _SMALLEST_SPOT), key=lambda spot: -spot.share)


def flame(name: str, samples: Weighted) -> Flame:
    paths: defaultdict[Stack, float] = defaultdict(float)
    for stack, seconds in samples:
        # A forked worker still has its parent's frames.
        start = next((at for at, place in enumerate(stack) if place.function == "_worker_loop"), 0)
        kept = tuple(place for place in stack[start:] if place.origin != "Torch" or bare_name(place) not in _PASSING)
        for depth in range(len(kept)):
            paths[kept[: depth + 1]] += seconds
    # Stable, and a path comes after its callers and is no larger, so none is kept without them.
    largest = sorted(paths, key=lambda path: -paths[path])[:_MOST_NODES]
    largest.sort(key=lambda path: [(place.file, place.line, place.function) for place in path])
    nodes = [FlameNode(depth=len(path) - 1, place=path[-1], seconds=round(paths[path], 3)) for path in largest]
    return Flame(name=name, seconds=sum(seconds for path, seconds in paths.items() if len(path) == 1), nodes=nodes)


def folded(name: str, samples: Weighted) -> Iterator[str]:
    """Lines as flamegraph.pl and speedscope read them, in milliseconds."""
    for stack, seconds in samples:
        frames = (name, *(f"{place.function} ({place.file}:{place.line})" for place in stack))
        yield f"{';'.join(' '.join(frame.replace(';', ',').split()) for frame in frames)} {round(1000 * seconds)}\n"
