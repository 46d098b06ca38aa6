"""What to try first, by what the hardware has and what the profile found."""

from ..contract import Peaks, Recording
from .messages import Group, Option, Options

# A model that mostly waits for Python gains from fewer calls, and a busy one from cheaper arithmetic.
_WHEN_WAITING: tuple[Group, ...] = ("launch", "engine", "threads", "attention", "precision", "layout", "cudnn")
_WHEN_BUSY: tuple[Group, ...] = ("attention", "precision", "layout", "cudnn", "engine", "launch", "threads")
_WAITING_BELOW = 0.6


class Order:
    def __init__(self, options: Options, recording: Recording) -> None:
        share = recording.arithmetic_share
        groups = _WHEN_WAITING if share is not None and share < _WAITING_BELOW else _WHEN_BUSY
        peaks = recording.environment and recording.environment.peaks
        usable = [option for option in options.options if not option.missing]
        usable.sort(key=lambda option: groups.index(option.group))
        self.unlikely = [
            option
            for option in usable
            if _is_emulated(option, peaks or Peaks()) or (option.is_lossy and not options.has_real_inputs)
        ]
        """These come last, and leaving them out for lack of time does not put the result in doubt."""
        self.quick = [option for option in usable if not option.is_slow and option not in self.unlikely]
        self.slow = [option for option in usable if option.is_slow and option not in self.unlikely]


def _is_emulated(option: Option, peaks: Peaks) -> bool:
    """By the speed of matrix products, as the profile measured it."""
    half, single = peaks.bfloat16_tflops, peaks.float32_tflops
    return option.name.endswith("bfloat16") and half is not None and single is not None and half < single / 2
