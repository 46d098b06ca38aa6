"""report.html: one file that needs no network."""

import json
import re
from importlib.resources import files

from pydantic.alias_generators import to_camel

from ..api.report import PART_LABELS, Report
from .summary import describe_steps, diagnosis, tuning_verdict

_SCRIPTS = ("dom.js", "charts.js", "tables.js", "tuning.js", "hardware.js", "main.js")


def render_page(report: Report) -> str:
    assets = files(__package__) / "assets"
    view = {
        "diagnosis": diagnosis(report),
        "tuning": tuning_verdict(report),
        "stepSource": describe_steps(report),
        "device": report.device,
        "parts": {to_camel(name): label for name, label in PART_LABELS.items()},
    }
    slots = {
        "style": (assets / "page.css").read_text("utf-8"),
        # With no "<" in it, no name from a trace can end the script element.
        "data": f'{{"view":{json.dumps(view)},"report":{report.to_json()}}}'.replace("<", "\\u003c"),
        "library": (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
        "script": "\n".join((assets / script).read_text("utf-8") for script in _SCRIPTS),
    }
    return re.sub(r"/\*(\w+)\*/", lambda slot: slots[slot[1]], (assets / "page.html").read_text("utf-8"))
