"""A comparison or a ranking as one page that needs no network."""

import json
from dataclasses import asdict
from typing import Any

from ..analysis.compare import Comparison
from ..analysis.ranking import Ranking
from .comparison_text import describe, label, trend_figures
from .page import fill_page

_UNITS = {"throughput": "samples/s", "memory": "MiB"}


def render_comparison_page(result: Comparison | Ranking) -> str:
    data: dict[str, Any] = {"text": asdict(describe(result))}
    if isinstance(result, Comparison):
        data["pair"] = {"categories": [each.to_dict() for each in result.categories]}
    elif trend := result.trend:
        charts = [
            {"name": name, "title": label(name, trend.per_sample), "unit": _UNITS.get(name, "ms")}
            for name in trend_figures(trend)
        ]
        data["trend"] = trend.to_dict() | {"charts": charts}
    return fill_page(json.dumps(data), ["comparison"])
