"""How much faster one thing is than another, from timings taken in turns."""

import math
import statistics
from collections.abc import Sequence

# Student's t for a 95% interval, from one degree of freedom on. The recorder cannot count on scipy.
_T_95 = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228)


def speedup(old_costs: Sequence[float], new_costs: Sequence[float]) -> tuple[float, tuple[float, float]]:
    """The geometric mean of each round's ratio, and its 95% interval. It needs two rounds or more."""
    logs = [math.log(old / new) for old, new in zip(old_costs, new_costs, strict=True)]
    freedom = len(logs) - 1
    t = _T_95[freedom - 1] if freedom <= len(_T_95) else 1.96 + 2.37 / freedom + 3.1 / freedom**2
    mean, margin = statistics.fmean(logs), t * statistics.stdev(logs) / math.sqrt(len(logs))
    return math.exp(mean), (math.exp(mean - margin), math.exp(mean + margin))
