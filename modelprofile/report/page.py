"""report.html: one file that needs no network."""

import base64
import gzip
import json
import re
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from ..analysis.tracks import longest_events
from ..api.report import Report, Worker
from .page_view import build_view

_SHARED_SCRIPTS = ("dom", "format", "drawing", "plot", "bars")
_REPORT_SCRIPTS = (
    *("address", "tables", "verdict", "tuning", "run", "flames", "hardware"),
    *("ranks", "worker", "tracks", "timeline", "operators", "roofline", "memory", "main"),
)
_MOST_PLAIN_BYTES = 300_000
_MOST_PACKED_BYTES = 1_200_000
_FEWER_ROWS = (400, 100, 25)
_EVENTS_FOR_A_ROW = 5
_LONG_TABLES = ("operators", "operators_by_shape", "modules", "source_lines", "kernels", "collectives")


def render_page(report: Report) -> str:
    data = {
        "view": build_view(report),
        "report": report.model_copy(update={"workers": []}).to_dict(),
        "workers": _fit(report.shown_workers),
    }
    return fill_page(json.dumps(data), _REPORT_SCRIPTS)


def fill_page(data: str, scripts: Sequence[str]) -> str:
    """`data` is the JSON that the scripts show. They share one scope, and only the last of them draws."""
    assets = files(__package__) / "assets"
    slots = {
        "style": (assets / "page.css").read_text("utf-8"),
        # With no "<" in it, no name from a trace can end the script element.
        "data": data.replace("<", "\\u003c"),
        "script": "\n".join((assets / f"{name}.js").read_text("utf-8") for name in (*_SHARED_SCRIPTS, *scripts)),
    }
    return re.sub(r"/\*(\w+)\*/", lambda slot: slots[slot[1]], (assets / "page.html").read_text("utf-8"))


def _fit(workers: list[Worker]) -> list[dict[str, Any]] | str:
    """Small tables stay text that can be searched for; large ones become gzip in base64."""
    if sum(len(worker.to_json()) for worker in workers) <= _MOST_PLAIN_BYTES:
        return [worker.to_dict() for worker in workers]
    return _pack_to_fit(workers)


def _pack_to_fit(workers: list[Worker]) -> str:
    """Tables lose their cheapest rows, and tracks their shortest events, if the page would be too large."""
    for most_rows in (None, *_FEWER_ROWS):
        text = "[" + ",".join(_shortened(worker, most_rows) for worker in workers) + "]"
        packed = base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()
        if len(packed) <= _MOST_PACKED_BYTES:
            break
    return packed


def _shortened(worker: Worker, most_rows: int | None) -> str:
    if most_rows is None:
        return worker.to_json()
    tables = {table: getattr(worker, table)[:most_rows] for table in _LONG_TABLES}
    tables["tracks"] = [longest_events(track, _EVENTS_FOR_A_ROW * most_rows) for track in worker.tracks]
    return json.dumps(worker.model_copy(update=tables).to_dict() | {"mostRows": most_rows})
