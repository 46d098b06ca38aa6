"""Decides that a script has hung, and says where each rank is."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from ..codec import decode
from ..contract import Recording, Standstill
from ..processes import is_running

_MOST_PLACES = 6
_WRAPPERS = ("wrapper", "_wrapped_call_impl", "_call_impl", "inner", "decorate_context")


def find_hang(folder: Path, recordings: list[Recording], seconds: int) -> str | None:
    """Only when every rank is known to have stood still for that long."""
    own, shared = _read(folder.glob("[0-9]*.json")), _read(folder.glob("rank*.json"))
    own = [each for each in own if is_running(each.pid)]
    if not own or any(each.seconds < seconds for each in own):
        return None
    pids = {each.pid for each in own}
    exited = {each.rank for each in recordings if not is_running(each.pid)}
    if any(each.pid not in pids and each.rank not in exited for each in recordings):
        return None
    by_rank = {each.rank or 0: each for each in (*shared, *own) if each.seconds >= seconds}
    exited -= by_rank.keys()
    if len(by_rank.keys() | exited) < max(each.ranks for each in own):
        return None
    return _describe(dict(sorted(by_rank.items())), exited if own[0].ranks > 1 else set(), seconds)


def _read(paths: Iterable[Path]) -> list[Standstill]:
    found = []
    for path in paths:
        with contextlib.suppress(ValueError):
            found.append(decode(Standstill, path.read_bytes()))
    return found


def _describe(ranks: dict[int, Standstill], exited: set[int], seconds: int) -> str:
    steps = min(each.steps for each in ranks.values())
    start = f"Nothing has moved for {seconds} s. {f'After step {steps:,}' if steps else 'Before the first step'}"
    remedy = "If it only waits, raise script.hangSeconds."
    if len(ranks) + len(exited) == 1:
        return f"{start}, the script is {_where(*ranks.values())}. {remedy}"
    at_place = defaultdict(list)
    for rank, each in ranks.items():
        at_place[_where(each)].append(rank)
    # The odd ones first.
    groups = sorted(at_place.items(), key=lambda item: len(item[1]))[:_MOST_PLACES]
    places = [f"{_name(members)} {'is' if len(members) == 1 else 'are'} {where}" for where, members in groups]
    places += [f"{_name(sorted(exited))} exited"] if exited else []
    advice = "Every rank must call the same collectives in the same order."
    return " ".join((f"{start}, {'; '.join(places)}.", *_who_is_behind(ranks), advice, remedy))


def _where(standstill: Standstill) -> str:
    stack = standstill.stack
    own = next((at for at, place in enumerate(stack) if place.origin == "User"), len(stack) - 1)
    # What the user's code called; through a library, the call by which that entered torch.
    inner = [place for place in reversed(stack[:own]) if place.function not in _WRAPPERS]
    entry = max((at + 1 for at, place in enumerate(inner) if place.origin == "Library"), default=0)
    called = inner[min(entry, len(inner) - 1)].function if inner else stack[own].function
    return f"in {called}, at {stack[own].file} line {stack[own].line}"


def _who_is_behind(ranks: dict[int, Standstill]) -> list[str]:
    waiting = defaultdict(list)
    for rank, each in ranks.items():
        for collective in each.collectives:
            if not collective.is_done:
                waiting[collective.group, collective.number, collective.operation].append(rank)
    sentences = []
    for (group, number, operation), members in list(waiting.items())[:3]:
        reached = {rank: {each.group: each.number for each in ranks[rank].collectives} for rank in ranks}
        # A rank that has never used a group may be no member of it; the first group has them all.
        behind = [rank for rank in ranks if reached[rank].get(group, 0 if group == "0" else number) < number]
        if behind:
            who = f"{_name(behind).capitalize()} {'is' if len(behind) == 1 else 'are'} behind"
            sentences.append(f"{who} in process group {group}: {operation} number {number} holds {_name(members)}.")
    return sentences


def _name(ranks: list[int]) -> str:
    listed = ", ".join(map(str, ranks[:8])) + (f" and {len(ranks) - 8} more" if len(ranks) > 8 else "")
    return f"rank{'s' if len(ranks) > 1 else ''} {listed}"
