"""With real pods: what the sidecar costs a job, what a trace costs it, and how soon the answer comes."""

import time
from statistics import median

from hack.cluster.kubectl import wait_for
from modelprofile.api.sidecar import SIDECAR
from tests.pods.conftest import PodNamespace
from tests.traceable import TRACEABLE, pod, running

from .cluster import in_pod_namespace
from .results import show

_TURNS = 40
_TRACES = 3
_PEAK_MEMORY = "cat /proc/1/status /proc/$(tr -d ' ' < /proc/1/task/1/children)/status | grep VmHWM"


def _steps(here: PodNamespace, name: str) -> list[tuple[float, float]]:
    """When each ended, and its milliseconds."""
    lines = (line.split() for line in here.kubectl("logs", name, "--container=main").splitlines())
    return [(float(words[1]), float(words[2])) for words in lines if len(words) == 3 and words[0] == "step"]


def _dormant_percent(here: PodNamespace, turns: int) -> float:
    """The two work in alternate seconds, so that a machine whose speed drifts slows both alike."""
    time.sleep(2 * turns)
    medians: dict[int, float] = {}
    for name in ("plain", "dormant"):
        by_turn: dict[int, list[float]] = {}
        for ended, milliseconds in _steps(here, name):
            by_turn.setdefault(int(ended), []).append(milliseconds)
        medians |= {turn: median(times) for turn, times in by_turn.items() if len(times) > 5}
    ratios = [medians[turn] / medians[turn - 1] for turn in medians if turn % 2 and turn - 1 in medians]
    return 100 * (median(ratios) - 1)


def measure(here: PodNamespace, turns: int = _TURNS, traces: int = _TRACES) -> None:
    here.kubectl.apply(
        pod("plain", running({}, "in_even_seconds")), pod("dormant", running(TRACEABLE, "in_odd_seconds"))
    )
    wait_for(lambda: _steps(here, "plain") and _steps(here, "dormant"), "the first steps", pause=1)
    show("A dormant pod's step against a plain one's", abs(_dormant_percent(here, turns)), "%", at_most=1)
    here.kubectl("delete", "pods", "plain", "dormant")

    here.kubectl.apply(pod("train", running(TRACEABLE, "computing")))
    wait_for(lambda: _steps(here, "train"), "the first steps", pause=1)
    time.sleep(10)
    began, waits = time.time(), []
    for number in range(traces):
        applied = time.monotonic()
        here.apply(f"p{number}", target={"pod": "train"})
        here.succeeded(f"p{number}")
        waits.append(time.monotonic() - applied)
    steps = _steps(here, "train")
    usual = median(milliseconds for ended, milliseconds in steps if ended < began)
    longest = max(milliseconds for ended, milliseconds in steps if ended > began)
    show(f"The longest that a {usual:.0f} ms step was held up", longest - usual, "ms", at_most=100)
    peaks = here.kubectl("exec", "train", f"--container={SIDECAR}", "--", "sh", "-c", _PEAK_MEMORY).splitlines()
    show("The sidecar's peak memory", sum(int(line.split()[1]) for line in peaks) / 1024, "MiB", at_most=30)
    show("From apply to Succeeded", median(waits), "s", at_most=20)


def main() -> None:
    in_pod_namespace(measure)
