"""Makes one report and one results folder from what all nodes recorded."""

import shutil
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from modelprofile.analysis.analyze import analyze
from modelprofile.analysis.errors import TraceError
from modelprofile.api.report import LOG_FILE, TRACES_FOLDER, TUNED_FOLDER, BenchmarkResult, Environment, Failure, Report
from modelprofile.api.run import MORE_PUBLISH_MEMORY, PUBLISH_SECONDS, Request
from modelprofile.api.status import Reason
from modelprofile.report.folder import write_report
from modelprofile.report.gpu_samples import write_gpu_samples
from modelprofile.report.page_log import read_log_end
from modelprofile.report.trace_files import compress, write_trace_files

from .failures import find_failure
from .isolation import OutOfMemory, OutOfTime, run_apart
from .judging import record_judgement
from .node_output import NodeOutput
from .recorder.benchmark import Timings
from .samples import mark_traced_steps, summarise_hardware, thin_out
from .watch.summary import WatchedProcess, summarise_watch

# Leaves time to store the traces without it.
_ANALYSIS_SECONDS = PUBLISH_SECONDS - 120


def start_report(nodes: list[NodeOutput], watched: list[WatchedProcess], request: Request) -> Report:
    watch = summarise_watch(watched, request.script.batch_size if request.script else None)
    report = Report(
        name=request.profile,
        created_at=datetime.now(UTC),
        origin=request.info.origin,
        failure=next(filter(None, (find_failure(output, request.nodes) for output in nodes)), None),
        environment=_environment(nodes),
        benchmark=_benchmark(nodes),
        traced_only=any(output.exit and output.exit.traced_only for output in nodes) or None,
        notes=list(dict.fromkeys(note for output in nodes for note in output.all_notes())),
        watch=watch,
        resident_memory=next((each.resident_memory for each in nodes[0].recordings if each.resident_memory), None),
        given_peaks=request.peaks,
        hardware=summarise_hardware(nodes),
        tuning=nodes[0].tuning,
    )
    if price := request.tuning.price_per_hour:
        tuned = [*report.tuning.candidates, report.tuning.best] if report.tuning else []
        for result in filter(None, (report.benchmark, *tuned)):
            result.cost_per_million = price / 3600 / result.throughput * 1e6 if result.throughput else None
    record_judgement(report, request, nodes[0])
    return report


def fill_folder(folder: Path, report: Report, nodes: list[NodeOutput], request: Request) -> None:
    traces = [path for output in nodes for path in output.files(output.scratch.traces, "*.json")]
    try:
        if request.is_local:
            _analysed(traces, report, folder)
        else:
            _analyse_apart(traces, report, folder)
    except TraceError as error:
        report.failure = report.failure or Failure(reason=Reason.WORKLOAD_FAILED, message=f"{error}.")
    report.failure = report.failure or _unusable_traces(report)
    if report.traced_only:
        report.benchmark = _traced_benchmark(report)
        record_judgement(report, request, nodes[0])
    if report.failure:
        report.budget = None
    for output in nodes:
        _copy_extras(folder, output, is_first=output is nodes[0])
    report.log_end = read_log_end(folder / LOG_FILE) if report.failure else None
    if report.hardware and (gpus := report.hardware.gpus):
        for gpu in gpus:
            names = {each.worker for output in nodes if output.node == gpu.node for each in output.recordings}
            mark_traced_steps(gpu, (worker for worker in report.workers if worker.name in names))
        write_gpu_samples(folder, gpus)
        for gpu in gpus:
            thin_out(gpu)
    write_report(folder, report)


def describe_benchmark(report: Report) -> str:
    if not report.benchmark:
        return ""
    throughput = f" and {report.benchmark.throughput:.4g} samples/s" if report.benchmark.throughput else ""
    return f"The benchmark measured a p50 of {report.benchmark.latency_ms.p50:.4g} ms{throughput}."


def _analysed(traces: list[Path], report: Report, folder: Path) -> Report:
    analyze(traces, report, partial(write_trace_files, folder))
    return report


def _analyse_apart(traces: list[Path], report: Report, folder: Path) -> None:
    """If that fails, the folder gets the traces as they were recorded."""
    before = set(folder.iterdir())
    try:
        for name, value in run_apart(partial(_analysed, traces, report, folder), _ANALYSIS_SECONDS):
            setattr(report, name, value)
        return
    except OutOfMemory:
        cause = f"Analysing the traces ran out of memory. {MORE_PUBLISH_MEMORY}"
    except OutOfTime:
        cause = f"Analysing the traces took more than {_ANALYSIS_SECONDS} s. Record fewer steps."
    for path in {*folder.iterdir(), *(folder / TRACES_FOLDER).iterdir()} - before:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for trace in traces:
        compress(trace, folder / TRACES_FOLDER / f"{trace.name.replace('.pt.', '.')}.gz")
    kept = "The results folder has all else, and the traces for `modelprofile analyze`."
    message = " ".join(filter(None, (cause, describe_benchmark(report), kept)))
    report.failure = report.failure or Failure(reason=Reason.PUBLISH_FAILED, message=message)


def _environment(nodes: list[NodeOutput]) -> Environment | None:
    def of_node(output: NodeOutput) -> Environment | None:
        """That of a process that was traced, rather than of a launcher or a helper."""
        recordings = sorted(output.recordings, key=lambda each: not each.is_traced)
        return next((each.environment for each in recordings if each.environment), None)

    known = list(filter(None, map(of_node, nodes)))
    return known[0].model_copy(update={"gpus": sum(each.gpus for each in known)}) if known else None


def _benchmark(nodes: list[NodeOutput]) -> BenchmarkResult | None:
    # Of processes that share a rank, such as a shell's successive programs, the one that got furthest.
    recordings = sorted((each for output in nodes for each in output.recordings), key=lambda each: each.complete)
    by_rank = {each.rank: each.benchmark for each in recordings if each.benchmark}
    if not (results := [by_rank[rank] for rank in sorted(by_rank)]):
        return None
    merged = results[0].model_copy(deep=True)
    merged.throughput = sum(result.throughput or 0 for result in results) or None
    merged.peak_memory_mi_b = max(result.peak_memory_mi_b or 0 for result in results) or None
    if merged.generation and merged.throughput:
        merged.generation.tokens_per_second = merged.throughput * merged.generation.new_tokens
    return merged


def _traced_benchmark(report: Report) -> BenchmarkResult | None:
    first = next((worker for worker in report.workers if worker.steps and worker.is_complete), None)
    if not first:
        return None
    seconds = [step.elapsed_us / 1e6 for step in first.steps]
    return BenchmarkResult.model_validate(Timings(seconds, sum(seconds), 0).describe(None, 0), from_attributes=True)


def _unusable_traces(report: Report) -> Failure | None:
    if (not report.workers and not report.notes) or any(worker.cut_short for worker in report.workers):
        return Failure(
            reason=Reason.PUBLISH_FAILED,
            message="torch did not write its whole trace. Make room on the node's disk, or record fewer steps.",
        )
    missing = next((finding for finding in report.findings if finding.id == "KernelsMissing"), None)
    if missing and (_has_no_kernel(report)):
        return Failure(reason=Reason.KERNELS_MISSING, message=f"{missing.evidence} {missing.fix}")
    on_gpu, benchmark = bool(report.environment and report.environment.gpus), report.benchmark
    if on_gpu and not report.workers and benchmark and not benchmark.peak_memory_mi_b:
        message = "The script had a GPU and put nothing on it. Move the model there, or set gpus: 0."
        return Failure(reason=Reason.KERNELS_MISSING, message=message)
    return None


def _has_no_kernel(report: Report) -> bool:
    """On some rank. In a large job, most ranks have no table of kernels here."""
    no_work = any(worker.gpu_busy_us is None for worker in report.workers)
    return no_work or not all(worker.kernels for worker in report.shown_workers)


def _copy_extras(folder: Path, output: NodeOutput, is_first: bool) -> None:
    scratch = output.scratch
    if output.is_own(scratch.log):
        shutil.copyfile(scratch.log, folder / (LOG_FILE if is_first else f"node{output.node}-{LOG_FILE}"))
    for snapshot in output.files(scratch.snapshots, "*.pickle"):
        shutil.copyfile(snapshot, folder / snapshot.name)
    winner = output.tuning.winner if output.tuning else None
    for file in output.files(scratch.tuned(winner.name), "*") if winner else ():
        (folder / TUNED_FOLDER).mkdir(exist_ok=True)
        if file.name.endswith(".trace.json"):
            compress(file, folder / TUNED_FOLDER / f"{file.name.replace('.pt.', '.')}.gz")
        elif file.suffix != ".part":
            shutil.copyfile(file, folder / TUNED_FOLDER / file.name)
