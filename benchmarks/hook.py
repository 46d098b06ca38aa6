"""What the hook in a script costs outside the traced window.

Timed directly, since it is far below the noise between two runs: the script takes turns between a step with the
hook and the same step through torch's unwrapped functions.
"""

import json
import sys
import tempfile
from pathlib import Path

from .processes import profile
from .results import show

_SCRIPT = """
import json, statistics, sys, time, torch
training = sys.argv[1] == "Optimizer"
device = "cuda" if torch.cuda.is_available() else "cpu"
model = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(10))).to(device)
values = torch.randn(64, 256, device=device)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-7) if training else None
torch.set_grad_enabled(training)

def step(hooked):
    began = time.perf_counter()
    if training:
        model(values).sum().backward()
        (type(optimizer).step if hooked else type(optimizer).step.__wrapped__)(optimizer)
    else:
        (type(model).__call__ if hooked else torch.nn.Module.__call__)(model, values)
    return time.perf_counter() - began

pairs = [sorted((hooked, step(hooked)) for hooked in (turn % 2, 1 - turn % 2)) for turn in range(3000)]
cost = statistics.median(hooked - plain for (_, plain), (_, hooked) in pairs)
open(sys.argv[2], "w").write(json.dumps([cost, statistics.median(plain for (_, plain), _ in pairs)]))
"""


def main() -> None:
    for source in ("Optimizer", "Forward"):
        with tempfile.TemporaryDirectory() as folder:
            result = Path(folder, "result")
            profile(
                script={"command": [sys.executable, "-c", _SCRIPT, source, str(result)]}, benchmark={"requests": 10**6}
            )
            cost, step = json.loads(result.read_text())
        show(f"{source} steps of {1000 * step:.2f} ms: {1e6 * cost:.1f} µs", 100 * cost / step, "%", at_most=1)
