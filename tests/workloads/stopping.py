"""Programs that do harm if they are stopped carelessly; the first argument names one."""

import atexit
import contextlib
import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def mark(name):
    Path(f"ran-{name}").touch()


def handle_signals():
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCONT):
        signal.signal(number, lambda *_: mark("handler"))


def train(steps=None, after_step=lambda step: None):
    import torch

    model = torch.nn.Linear(16, 4)
    optimizer = torch.optim.SGD(model.parameters())
    for step in range(int(steps)) if steps else itertools.count():
        model(torch.randn(4, 16)).sum().backward()
        optimizer.step()
        after_step(step)


def careful(steps=None):
    handle_signals()
    atexit.register(mark, "atexit")
    # A daemon, in a session of its own and without a parent, that acts when the script has gone.
    watch = f"while kill -0 {os.getpid()}; do sleep {5 if steps else 0.01}; done; touch ran-daemon"
    subprocess.run(["sh", "-c", f"({watch}) &"], start_new_session=True, check=True)
    try:
        train(steps)
    finally:
        mark("finally")


def driver(*steps):
    handle_signals()
    subprocess.run([sys.executable, __file__, "careful", *steps], check=False)
    mark("upload")


def stuck():
    handle_signals()
    time.sleep(3600)


def saving(steps=None):
    import safetensors.torch
    import torch

    def save(step):
        if step == 3:
            weights = {"weight": torch.zeros(2)}
            torch.save(weights, "torch.pt")
            safetensors.torch.save_file(weights, "model.safetensors")
            tempfile.TemporaryFile(dir=".").close()
            with contextlib.suppress(OSError):
                Path("absent").replace("bystander.txt")
            Path("plain.txt").touch()
            Path("plain.txt").write_text("barely trained")
            Path("twin.pt").unlink()
            Path("linked.pt").write_text("barely trained")
            with tempfile.NamedTemporaryFile("w", dir="/dev/shm", delete=False) as elsewhere:
                elsewhere.write("barely trained")
            shutil.move(elsewhere.name, "moved.pt")
            Path("next.txt").write_text("barely trained")
            Path("next.txt").replace("replaced.txt")
            Path("last.pt").replace("previous.pt")
            Path("best.pt").unlink()
            shutil.rmtree("old")
            torch.save(weights, "last.pt")
            torch.save(weights, "new.pt")

    train(steps, save)


def saving_without_room():
    def save(step):
        if step == 5:
            resource.setrlimit(resource.RLIMIT_FSIZE, (4, 4))
            Path("plain.txt").write_text("bad")

    train(None, save)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
