"""How a run stands."""

from dataclasses import dataclass
from datetime import datetime

from modelprofile.api.run import Verdict
from modelprofile.api.status import Phase, Reason
from modelprofile.api.text import shorten

_LONGEST_QUOTE = 900


@dataclass(frozen=True)
class State:
    phase: Phase
    reason: Reason
    message: str
    verdict: Verdict | None = None
    ended_at: datetime | None = None


def pending(reason: Reason, message: str) -> State:
    return State(Phase.PENDING, reason, message)


def failed(reason: Reason, message: str) -> State:
    return State(Phase.FAILED, reason, message)


def quote(text: str) -> str:
    """Someone else's message, fit to stand in one of ours."""
    return shorten(" ".join(one_line(text).split()).rstrip("."), _LONGEST_QUOTE)


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
