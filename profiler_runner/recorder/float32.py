"""How exactly torch multiplies float32 matrices. Tuning copies this function into tuned.py."""

import contextlib
from collections.abc import Iterator
from functools import partial

import torch


@contextlib.contextmanager
def float32_products(precision: str) -> Iterator[None]:
    """The precision "high" allows TF32, and "highest" does not."""
    try:
        restore = partial(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision(precision)
    except RuntimeError:  # The process has used torch's newer switch, and the two may not be mixed.
        matmul = torch.backends.cuda.matmul
        restore = partial(setattr, matmul, "fp32_precision", matmul.fp32_precision)
        matmul.fp32_precision = "tf32" if precision == "high" else "ieee"
    try:
        yield
    finally:
        restore()
