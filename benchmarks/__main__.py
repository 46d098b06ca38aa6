import importlib
import sys

from .results import missed

NAMES = (
    "analysis",
    "commands",
    "timing",
    "hook",
    "watching",
    "verdicts",
    "gate",
    "tuning",
    "scale",
    "sweep",
    "cluster",
    "live",
    "serving",
)

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - {*NAMES, "gpu"}:
        raise SystemExit(f"No benchmark {', '.join(unknown)}; there are {', '.join(NAMES)}")
    for name in sys.argv[1:] or NAMES:
        print(f"\n== {name}", flush=True)
        importlib.import_module(f".{name}", __package__).main()
    raise SystemExit(f"\nMissed: {'; '.join(missed)}" if missed else 0)
