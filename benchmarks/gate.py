"""How often `run NEW --against OLD` is wrong, at its limit of 10%."""

import subprocess
import tempfile
from pathlib import Path

import yaml

from kubectl_modelprofile.errors import Exit

from .processes import MODELPROFILE, manifest, model_of
from .results import show

_COMPARISONS = 50
# A sixth of the default, which makes the task harder and the benchmark shorter.
_SECONDS = 0.5


def _write(folder: Path, layers: int) -> Path:
    model = model_of("perceptron", {"shape": [64, 256]}, kwargs={"layers": layers})
    spec = {"model": model, "gpus": 0, "benchmark": {"durationSeconds": _SECONDS}}
    (file := folder / f"{layers}.yaml").write_text(yaml.safe_dump(manifest("bench", spec)))
    return file


def _fails(new: Path, old: Path) -> bool:
    with tempfile.TemporaryDirectory() as output:
        command = [MODELPROFILE, "run", str(new), f"--against={old}", f"--output={output}"]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (Exit.DONE, Exit.OVER_BUDGET):
        raise SystemExit(done.stderr[-3000:])
    return done.returncode == Exit.OVER_BUDGET


def main(comparisons: int = _COMPARISONS) -> None:
    with tempfile.TemporaryDirectory() as folder:
        # Twelve layers are 20% more work than ten.
        old, slower = _write(Path(folder), 10), _write(Path(folder), 12)
        results = [(_fails(old, old), _fails(slower, old)) for _ in range(comparisons)]
    alarms, caught = map(sum, zip(*results, strict=True))
    show(f"False alarms in {comparisons} comparisons of a model with itself", alarms, at_most=0.02 * comparisons)
    show(f"20% slowdowns caught, of {comparisons}", caught, at_least=0.96 * comparisons)
