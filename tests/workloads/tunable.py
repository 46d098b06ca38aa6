"""Models for tuning. Most of their cost is a sleep, so which change wins does not depend on the machine."""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

import torch


def hide(*libraries):
    """As in an image that lacks them."""
    sys.modules.update(dict.fromkeys(libraries))


class Sensitive(torch.nn.Module):
    """Ten times quicker in bfloat16, which `offset` can make wrong; `mishap` strikes it on one thread."""

    def __init__(self, offset=0.0, mishap=None, half_seconds=0.001):
        super().__init__()
        hide("onnxruntime")
        self.weight = torch.nn.Parameter(torch.randn(16, 16) / 4)
        self.offset, self.mishap, self.half_seconds = offset, mishap, half_seconds

    @torch.compiler.disable
    def forward(self, values):
        time.sleep(self.half_seconds if values.dtype == torch.bfloat16 else 0.01)
        if self.mishap and torch.get_num_threads() == 1:
            {
                "crash": lambda: ctypes.string_at(0),
                "hang": lambda: time.sleep(3600),
                "memory": lambda: torch.empty(1 << 50),
            }[self.mishap]()
        return values @ self.weight + self.offset


class HangsWhenLoadedAgain(Sensitive):
    """In bfloat16 it works in one process only, so there is no time to measure it again."""

    def __init__(self, marker):
        super().__init__()
        self.marker, self.has_started = marker, False

    def forward(self, values):
        if values.dtype == torch.bfloat16 and not self.has_started:
            self.has_started = True
            try:
                Path(self.marker).touch(exist_ok=False)
            except FileExistsError:
                time.sleep(3600)
        return super().forward(values)


class Crowded(Sensitive):
    """The trial on one thread takes the memory that the original needs."""

    def __init__(self, marker):
        super().__init__()
        self.marker = Path(marker)

    def forward(self, values):
        if torch.get_num_threads() == 1:
            self.marker.touch()
        elif self.marker.exists():
            self.marker.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().forward(values)


class Classifier(torch.nn.Module):
    """Slow wherever its Python runs, so only a model file helps, or 8-bit layers."""

    def __init__(self, without=()):
        super().__init__()
        hide(*without)
        self.layer = torch.nn.Linear(16, 5)

    def forward(self, batch):
        time.sleep(0.02 if type(self.layer) is torch.nn.Linear else 0.002)
        logits = self.layer(batch["left"] - batch["right"])
        return {"logits": logits, "extras": [logits.sum(1), None]}


def once(marker):
    Path(marker).touch(exist_ok=False)
    return Sensitive()


def sleeping_per_sample():
    model = torch.nn.Linear(16, 16)
    model.register_forward_pre_hook(lambda _, inputs: time.sleep(0.01 + len(inputs[0]) / 4000))
    return model
