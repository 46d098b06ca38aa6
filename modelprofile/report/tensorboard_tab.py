"""A TensorBoard tab that shows each run's report.html. Unlike the profiler's own page, it needs no network."""

import json
import os
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

from tensorboard.plugins.base_plugin import FrontendMetadata, TBContext, TBPlugin
from werkzeug import Request, Response
from werkzeug.exceptions import NotFound

from ..analysis.discovery import find_results_folders
from ..api.report import PAGE_FILE


def published_runs(logdir: Path) -> dict[str, Path]:
    """Results folders by the name that TensorBoard gives them, the newest first."""
    found = sorted(find_results_folders(logdir), key=lambda folder: folder.name, reverse=True)
    return {folder.name if folder == logdir else str(folder.relative_to(logdir)): folder for folder in found}


class ReportTab(TBPlugin):  # type: ignore[misc]
    plugin_name = "modelprofile"

    def __init__(self, context: TBContext) -> None:
        self._logdir = Path(context.logdir or os.devnull).expanduser()

    def is_active(self) -> bool:
        return bool(published_runs(self._logdir))

    def frontend_metadata(self) -> FrontendMetadata:
        return FrontendMetadata(es_module_path="/index.js", tab_name="ModelProfile", disable_reload=True)

    def get_plugin_apps(self) -> dict[str, Callable[..., Any]]:
        routes = {"/index.js": self._script, "/runs": self._runs, "/report": self._report}
        return {path: Request.application(serve) for path, serve in routes.items()}

    def _script(self, _: Request) -> Response:
        return _respond((files(__package__) / "assets" / "tab.js").read_bytes(), "text/javascript")

    def _runs(self, _: Request) -> Response:
        return _respond(json.dumps(list(published_runs(self._logdir))).encode(), "application/json")

    def _report(self, request: Request) -> Response:
        folder = published_runs(self._logdir).get(request.args.get("run", ""))
        if folder is None or (folder / PAGE_FILE).is_symlink():
            raise NotFound
        response = _respond((folder / PAGE_FILE).read_bytes(), "text/html")
        # Whoever can write to the volume wrote this page, so it gets none of TensorBoard's rights.
        response.headers["Content-Security-Policy"] = "sandbox allow-scripts"
        return response


def _respond(content: bytes, mimetype: str) -> Response:
    return Response(content, mimetype=mimetype, headers={"X-Content-Type-Options": "nosniff"})
