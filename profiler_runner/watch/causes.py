"""Says what a stack that was sampled in a slow step was doing."""

import re
from collections import defaultdict
from itertools import takewhile
from typing import NamedTuple

from modelprofile.api.watch import Activity, Place

from .stacks import Stack, bare_name, is_loading, is_named

_WORDS: dict[Activity, re.Pattern[str]] = {
    "Evaluation": re.compile(r"\b(eval|validat|valid\b|val\b|test\b)"),
    "Checkpoint": re.compile(r"\b(save|saving|checkpoint|ckpt|snapshot)"),
    "Logging": re.compile(r"\b(logs?\b|logg|plot|visuali|report|wandb|mlflow)"),
    "Rollout": re.compile(r"\b(rollout|collect|envs?\b|episode)"),
}
_FILES: dict[Activity, tuple[str, ...]] = {
    "Checkpoint": ("torch/serialization.py", "torch/distributed/checkpoint/", "safetensors/"),
    "Logging": ("torch/utils/tensorboard/", "tensorboardX/", "wandb/", "mlflow/", "matplotlib/"),
    "Waiting": ("torch/distributed/c10d_logger.py", "torch/distributed/distributed_c10d.py"),
}
_RARE_SHARE = 0.05


class Cause(NamedTuple):
    activity: Activity
    place: Place
    inside: str | None


class Causes:
    def __init__(self, usual: list[tuple[Stack, float]], slow: list[tuple[Stack, float]]) -> None:
        # Against the slow steps too, since a sample from the edge of a stall may be taken for a usual step's.
        in_slow = _shares_of_functions(slow)
        shares = _shares_of_functions(usual).items()
        self._common = {function for function, share in shares if share > max(_RARE_SHARE, in_slow[function] / 2)}

    def of(self, stack: Stack) -> Cause:
        """The outermost function whose name tells; or else the innermost of the user's, outside the model."""
        for at, place in enumerate(stack):
            if place.file == "torch/utils/data/dataloader.py":
                break
            if self._is_rare(place) and (activity := _activity_by_name(place)):
                return Cause(activity, place, self._inside(stack[at + 1 :]))
        own = [at for at, place in enumerate(stack) if _is_users_own(place)]
        at = own[-1] if own else 0
        by_file = (name for place in stack[at:] for name, files in _FILES.items() if place.file.startswith(files))
        activity = "Loading" if is_loading(stack) else next(by_file, "Other")
        return Cause(activity, stack[at], self._inside(stack[at + 1 :]))

    def _inside(self, below: Stack) -> str | None:
        own = [place for place in below if _is_users_own(place)]
        # In a library, the first function with a public name; but nothing of what a model does.
        outside = takewhile(lambda place: bare_name(place) not in ("forward", "_call_impl", "backward"), below)
        public = (each for each in outside if bare_name(each)[0] not in "<_" and bare_name(each) != "wrapper")
        called = own[-1] if own else next(filter(self._is_rare, public), None)
        return called.function if called else None

    def _is_rare(self, place: Place) -> bool:
        return (place.function, place.file) not in self._common


def _shares_of_functions(samples: list[tuple[Stack, float]]) -> defaultdict[tuple[str, str], float]:
    total, shares = sum(seconds for _, seconds in samples), defaultdict[tuple[str, str], float](float)
    for stack, seconds in samples:
        for function in {(place.function, place.file) for place in stack}:
            shares[function] += seconds / total
    return shares


def _is_users_own(place: Place) -> bool:
    return place.origin == "User" and is_named(place) and bare_name(place) != "forward"


def _activity_by_name(place: Place) -> Activity | None:
    """None too for a name such as `log_save_evaluate`, whose callee says which it is."""
    if place.origin not in ("User", "Library"):
        return None
    words = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", place.function).lower()
    matching = [activity for activity, pattern in _WORDS.items() if pattern.search(words)]
    return matching[0] if len(matching) == 1 else None
