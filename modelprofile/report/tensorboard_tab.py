"""A TensorBoard tab that shows each run's report.html. Unlike the profiler's own page, it needs no network."""

import json
import os
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from tensorboard.plugins.base_plugin import FrontendMetadata, TBContext, TBPlugin
from werkzeug import Request, Response
from werkzeug.exceptions import NotFound

from ..api.report import PAGE_FILE
from ..storage import Location, StorageError
from .tensorboard_runs import published_runs

Routes = dict[str, Callable[..., Any]]


class ReportTab(TBPlugin):  # type: ignore[misc]
    plugin_name = "modelprofile"

    def __init__(self, context: TBContext, results: Location | None = None) -> None:
        self._results = results or Location(context.logdir or os.devnull)
        self._is_in_our_server = results is not None

    def is_active(self) -> bool:
        """Any TensorBoard that is installed beside us has this tab, and shows it only for our results."""
        try:
            return self._is_in_our_server or bool(published_runs(self._results))
        except StorageError:
            return False

    def frontend_metadata(self) -> FrontendMetadata:
        return FrontendMetadata(es_module_path="/index.js", tab_name="ModelProfile", disable_reload=True)

    def get_plugin_apps(self) -> Routes:
        return as_routes({"/index.js": lambda _: script("tab.js"), "/runs": self._runs, "/report": self._report})

    def _runs(self, _: Request) -> Response:
        return as_json(list(published_runs(self._results)))

    def _report(self, request: Request) -> Response:
        folder = published_runs(self._results).get(request.args.get("run", ""))
        if folder is None or Path(folder.text, PAGE_FILE).is_symlink():
            raise NotFound
        response = _respond((folder / PAGE_FILE).read_bytes(), "text/html")
        # Whoever can write to the volume wrote this page, so it gets none of TensorBoard's rights.
        response.headers["Content-Security-Policy"] = "sandbox allow-scripts"
        return response


def as_routes(handlers: dict[str, Callable[[Request], Response]]) -> Routes:
    def answer(handler: Callable[[Request], Response], request: Request) -> Response:
        try:
            return handler(request)
        except StorageError as error:
            return _respond(f"Cannot read {error}".encode(), "text/plain", status=502)

    return {path: Request.application(partial(answer, handler)) for path, handler in handlers.items()}


def script(name: str) -> Response:
    return _respond((files(__package__) / "assets" / name).read_bytes(), "text/javascript")


def as_json(content: object) -> Response:
    return _respond(json.dumps(content).encode(), "application/json")


def _respond(content: bytes, mimetype: str, status: int = 200) -> Response:
    return Response(content, status, mimetype=mimetype, headers={"X-Content-Type-Options": "nosniff"})
