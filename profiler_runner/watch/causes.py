"""Says what a stack that was sampled in a slow step was doing."""

import re
from collections import Counter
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
    def __init__(self, usual: list[tuple[Stack, float]]) -> None:
        total = sum(seconds for _, seconds in usual)
        shares: Counter[tuple[str, str]] = Counter()
        for stack, seconds in usual:
            shares.update(dict.fromkeys(((place.function, place.file) for place in stack), seconds / total))
        self._common = {function for function, share in shares.items() if share > _RARE_SHARE}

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
        named = (place for place in below if is_named(place) and self._is_rare(place))
        called = own[-1] if own else next((each for each in named if not bare_name(each).startswith("_")), None)
        return called.function if called and bare_name(called) not in ("wrapper", "forward") else None

    def _is_rare(self, place: Place) -> bool:
        return (place.function, place.file) not in self._common


def _is_users_own(place: Place) -> bool:
    return place.origin == "User" and is_named(place) and bare_name(place) != "forward"


def _activity_by_name(place: Place) -> Activity | None:
    """None too for a name such as `log_save_evaluate`, whose callee says which it is."""
    if place.origin not in ("User", "Library"):
        return None
    words = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", place.function).lower()
    matching = [activity for activity, pattern in _WORDS.items() if pattern.search(words)]
    return matching[0] if len(matching) == 1 else None
