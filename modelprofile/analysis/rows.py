"""Turns columns into the rows of the report's tables."""

from typing import Any

from .reading.columns import Floats, Ints

MOST_DETAIL_ROWS = 500
"""Tables by shape, module, source line and collective keep only the costliest rows."""


def microseconds(nanoseconds: Floats | Ints) -> list[float]:
    values: list[float] = (nanoseconds / 1000).tolist()
    return values


def as_rows(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
