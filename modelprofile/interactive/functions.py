"""`profile`, `analyze` and `compare`."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from ..analysis.compare import compare as compare_reports
from ..analysis.ranking import rank
from ..api.base import describe_errors
from ..api.run import Request, RunError
from ..api.spec import Spec
from ..report.folder import local_run_name
from ..report.sources import SourceError, load_report
from ..storage import Location
from .results import ComparisonResult, ModelProfileError, Result

Source = Any
"""A path or URL, a finished torch.profiler.profile, or a Result."""


def profile(
    model: Callable[..., Any],
    /,
    *inputs: Any,
    mode: Literal["Inference", "Training"] = "Inference",
    seconds: float | None = None,
    with_stack: bool = False,
    output: str | os.PathLike[str] | None = None,
    **named_inputs: Any,
) -> Result:
    """Time `model(*inputs, **named_inputs)` for 3 seconds, trace a few calls, and say where the time goes.

    It runs in this process, on the device that the model is on, and on a copy of the model. `with_stack` adds the time
    by module and by line of source. With `output`, a results folder is written below that folder or URL.
    """
    from profiler_runner.in_process import profile_here

    if not callable(model):
        raise TypeError(f"profile() takes a module or a function, not {type(model).__name__}")
    name = getattr(model, "__name__", type(model).__name__).strip("<>")
    fields = {"benchmark": {"durationSeconds": seconds}, "profiler": {"withStack": with_stack}}
    try:
        spec = Spec.model_validate({"model": {"path": name, "mode": mode}, **fields})
    except ValidationError as error:
        raise ValueError(describe_errors(error)) from None
    with tempfile.TemporaryDirectory(prefix="modelprofile-") as scratch:
        location = Location(os.fspath(output) if output else Path(scratch, "results"))
        place = {"scratch": scratch, "output": location.text, "is_local": True}
        request = Request.for_spec(spec, profile=name, run=local_run_name(name), **place)
        try:
            report, folder = profile_here(request, model, inputs, named_inputs)
        except RunError as error:
            raise ModelProfileError(str(error)) from error.__cause__
    if report.failure:
        raise ModelProfileError(report.failure.message)
    return Result(report, str(location / folder) if output else None)


def analyze(source: Source, /) -> Result:
    """Analyse a trace, a folder or archive of them, or a finished `torch.profiler.profile`; or open a stored run."""
    if isinstance(source, Result):
        return source
    if isinstance(source, str | os.PathLike):
        try:
            return Result(load_report(os.fspath(source)))
        except SourceError as error:
            raise ModelProfileError(str(error)) from None
    if not hasattr(source, "export_chrome_trace"):
        raise TypeError(f"give a path, a URL or a torch.profiler.profile, not {type(source).__name__}")
    # torch writes a profile's trace only once.
    if "_modelprofile_result" not in vars(source):
        with tempfile.TemporaryDirectory(prefix="modelprofile-") as folder:
            try:
                source.export_chrome_trace(trace := str(Path(folder, "profile.json")))
            except (AssertionError, AttributeError, RuntimeError) as error:
                raise ModelProfileError(
                    f"torch could not write this profile's trace ({error}). Call analyze() after the `with` block. If "
                    "the trace was written already, as on_trace_ready does, give that file."
                ) from error
            source._modelprofile_result = analyze(trace)
    return analyze(source._modelprofile_result)


def compare(before: Source, after: Source, /, *more: Source) -> ComparisonResult:
    """Explain the difference between two results, or rank more. Each is a Result, or what `analyze` takes."""
    reports = [analyze(source).report for source in (before, after, *more)]
    if failed := next((report for report in reports if not report.workers and not report.benchmark), None):
        raise ModelProfileError(f"{failed.name} is a run that failed before it measured anything")
    if len({report.name for report in reports}) < len(reports):
        reports = [each.model_copy(update={"name": f"{each.name} {at}"}) for at, each in enumerate(reports, 1)]
    return ComparisonResult(rank(reports) if more else compare_reports(*reports))
