"""Coverage-guided fuzzing of what we read from others: python -m tests.fuzz trace|verdict [libFuzzer's flags]."""

import gzip
import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["modelprofile", "modelprofile_operator"]):
    from tests.analysis.test_any_input import check_trace, small_trace
    from tests.control_plane.test_reconcile import DONE, check_termination_message

ODD_VALUES = [None, True, -1, 0, 1, 0.5, 2**31, 2**53, 2**63 - 1, -(2**63), 1e308, "", "7", "\ud800", [], [[]], {}]
TRACE = small_trace()


def with_changed_values(choose):
    """Valid JSON, which changing bytes would seldom leave."""
    document = json.loads(TRACE)
    events = document["traceEvents"]
    holders = [document, document["distributedInfo"], *document["deviceProperties"], *events]
    holders += [event["args"] for event in events]
    while choose.remaining_bytes():
        holder, other = choose.PickValueInList(holders), choose.PickValueInList(holders)
        key = choose.PickValueInList([*holder, *other] or [""])
        if choose.ConsumeBool():
            holder[key] = json.loads(json.dumps(other.get(key)))
        elif choose.ConsumeBool():
            holder[key] = choose.PickValueInList(ODD_VALUES)
        else:
            holder.pop(key, None)
    return json.dumps(document).encode()


def trace(data):
    is_recipe = not data.startswith((b"{", b"\x1f"))
    with tempfile.TemporaryDirectory() as folder:
        check_trace(with_changed_values(atheris.FuzzedDataProvider(data[:96])) if is_recipe else data, Path(folder))


def verdict(data):
    check_termination_message(data[1:].decode(errors="replace"), int(data[:1] == b"1"))


if __name__ == "__main__":
    summary = {"findings": [{"id": "A", "stepPercent": 5, "fix": "B"}], "operators": [{"name": "C", "percent": 1}]}
    message = json.dumps(DONE | {"summary": DONE["summary"] | summary | {"hardware": "D", "speedup": 2}}).encode()
    target, seeds = {
        "trace": (trace, [TRACE, gzip.compress(TRACE), b"recipe"]),
        "verdict": (verdict, [b"0" + message, b"1" + message.replace(b"Completed", b"TimedOut")]),
    }[sys.argv[1]]
    corpus = Path(tempfile.mkdtemp(prefix="modelprofile-corpus-"))
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    atheris.Setup([sys.argv[0], *sys.argv[2:], str(corpus)], target)
    atheris.Fuzz()
