"""Time by the module and the source line that an operator was called from."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..api.report import Cost
from . import names
from .linking import LinkedTrace, look_up
from .nesting import NONE, Forest, distinct, pick
from .reading.columns import Ints
from .reading.tabulate import Labels
from .rows import MOST_DETAIL_ROWS, as_rows
from .self_times import SelfTimes

_MODULE_PREFIX = "nn.Module: "
_is_source = re.compile(r"(?!.*modelprofile_recorder)[^<].*(\(\d+\)|\.py): ").match
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_is_framework = re.compile(r"(^|/)(torch/|contextlib\.py|functools\.py|runpy\.py)").search


@dataclass
class Origins:
    names: list[str]
    of_operator: Ints

    def costs(self, own: SelfTimes) -> list[Cost]:
        top, columns = own.by_group(self.of_operator, len(self.names), MOST_DETAIL_ROWS)
        return [Cost(**row) for row in as_rows(columns | {"name": [self.names[index] for index in top]})]


def is_users_source(frame: str) -> bool:
    return bool(_is_source(frame)) and not _is_framework(frame)


def find_modules(linked: LinkedTrace) -> Origins:
    trace, operators, origins = linked.trace, linked.operators.spans, Labels()
    frames = trace.tables.frames
    modules = Forest(frames, trace.named(frames, lambda name: name.startswith(_MODULE_PREFIX)))
    paths: list[str] = []
    for name, parent in zip(modules.spans.name.tolist(), modules.parent.tolist(), strict=True):
        paths.append(("" if parent == NONE else f"{paths[parent][-500:]}/") + trace.labels[name][len(_MODULE_PREFIX) :])
    from_frames = pick(origins.number(paths), modules.innermost(operators.track, operators.start))
    # TorchScript has no Python frames, and writes `TOP(Net)::forward.conv(Conv2d)::forward.aten::conv2d` instead.
    from_script = _from_text(linked, operators.module, origins, lambda text: "/".join(re.findall(r"\w+\(\w+\)", text)))
    return _origins(linked, origins, [from_script, from_frames])


def find_sources(linked: LinkedTrace) -> Origins:
    trace, operators, origins = linked.trace, linked.operators.spans, Labels()

    def innermost_in_stack(stack: str) -> str:
        frames = stack.split(";")
        return next(filter(is_users_source, frames), None) or next(filter(_is_source, frames), "")

    candidates = [_from_text(linked, operators.stack, origins, innermost_in_stack)]
    for matches in (is_users_source, _is_source):
        frames = Forest(trace.tables.frames, trace.named(trace.tables.frames, matches))
        frame = pick(frames.rows, frames.innermost(operators.track, operators.start))
        found = _from_text(linked, pick(trace.tables.frames.name, frame), origins, str)
        candidates.append(_name_callees(linked, frame, found, origins))
    return _origins(linked, origins, candidates)


def _name_callees(linked: LinkedTrace, frame: Ints, origin: Ints, origins: Labels) -> Ints:
    """A function that runs for the whole trace, such as the training loop, is split by what it calls."""
    rows = np.flatnonzero(np.append(linked.is_open_frame, False)[frame])
    if not len(rows):
        return origin
    table, operators, labels = linked.trace.tables.frames, linked.operators.spans, linked.trace.labels
    frames = Forest(table)
    is_open = linked.is_open_frame[frames.rows]
    is_callee = ~is_open & np.append(is_open, False)[frames.parent]
    callees = frames.inherited(np.where(is_callee, frames.spans.name, NONE))
    callee = pick(callees, frames.innermost(operators.track[rows], operators.start[rows]))
    rows, callee = rows[callee != NONE], callee[callee != NONE]
    pairs, pair = distinct(table.name[frame[rows]].astype(np.int64) * len(labels) + callee)
    texts = (f"{labels[key // len(labels)]} > {_ADDRESS.sub('', labels[key % len(labels)])}" for key in pairs.tolist())
    origin[rows] = origins.number(texts)[pair]
    return origin


def _from_text(linked: LinkedTrace, texts: Ints, origins: Labels, origin_of: Callable[[str], str]) -> Ints:
    used = np.flatnonzero(np.bincount(texts + 1)[1:]).tolist()
    known = {label: origin for label in used if (origin := origin_of(linked.trace.labels[label]))}
    numbers = np.full(len(linked.trace.labels), NONE)
    numbers[list(known)] = origins.number(known.values())
    return pick(numbers, texts)


def _origins(linked: LinkedTrace, origins: Labels, best_first: list[Ints]) -> Origins:
    forest = linked.operators
    origin = forest.inherited(best_first[0])
    for candidate in best_first[1:]:
        origin = np.where(origin == NONE, candidate, origin)
    # A backward operator is charged to where its forward operator was called.
    spans = forest.spans
    backward = forest.inherited(np.where(linked.trace.named(spans, names.is_backward_root), spans.sequence, NONE))
    forward = look_up(np.where(backward == NONE, spans.sequence, NONE), backward)
    origin = np.where(forward == NONE, origin, pick(origin, forward))
    origin[linked.trace.named(spans, names.is_loader_wait)] = NONE  # Waiting is not the work of the loop that waits.
    return Origins(origins.values(), origin)


def has_origins(linked: LinkedTrace) -> bool:
    operators, labels = linked.operators.spans, linked.trace.labels
    texts = (label for column in (operators.stack, operators.module) for label in np.flatnonzero(np.bincount(column)))
    return len(linked.trace.tables.frames) > 0 or any(labels[label] for label in texts)
