"""Whether realistic scripts get the right finding, or none, and whether a stall's share is the script's own."""

import json
import os
import sys
import tempfile
from pathlib import Path

from .processes import profile
from .results import show

_SCRIPTS = Path(__file__).with_name("scripts.py")
# For each kind, its faults: the finding that must come first, and what that must name.
_FAULTS = {
    "lightning": {"validation": ("PeriodicStall", "Evaluation"), "leak": ("MemoryGrowth", "outputs")},
    "trainer": {"checkpoints": ("PeriodicStall", "_save_checkpoint"), "padding": ("PaddingWaste", "collate")},
    "fsdp": {"last-rank": ("PeriodicStall", "upload_metrics")},
    "diffusion": {"sampling": ("PeriodicStall", "draw_samples")},
    "inference": {"decoding": ("InputBound", "decode"), "encoding": ("HostBound", "store")},
}


def check(kind: str, fault: str) -> None:
    launcher = ["torchrun", "--standalone", "--nproc-per-node=2"] if kind == "fsdp" else [sys.executable]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CLOCK"] = str(clock := Path(folder, "clock"))
        report = profile(script={"command": [*launcher, str(_SCRIPTS), kind, fault]}, gpus=0)
        own_share = json.loads(clock.read_text()) if clock.exists() else None
    findings = report["findings"]
    found = ", ".join(finding["id"] for finding in findings) or "nothing"
    if not fault:
        show(f"{kind}, healthy: found {found}", len(findings), at_most=0)
        return
    expected, named = _FAULTS[kind][fault]
    is_right = bool(findings) and findings[0]["id"] == expected and named in findings[0]["evidence"]
    show(f"{kind}, {fault}: found {found}; right cause first", is_right, at_least=1)
    if expected == "PeriodicStall" and is_right:
        miss = 100 * abs(findings[0]["stepShare"] - own_share)
        show(f"{kind}, {fault}: off its own clock's {own_share:.0%} by", miss, "points", at_most=5)


def main() -> None:
    for kind, faults in _FAULTS.items():
        for fault in ("", *faults):
            check(kind, fault)
