from datetime import UTC, datetime, timedelta
from functools import partial
from types import SimpleNamespace

import pytest

from modelprofile.api.report import BudgetResult, Origin, Report
from modelprofile.api.run import Request, RunInfo
from modelprofile.api.spec import Spec
from modelprofile.api.status import BaselineRun, Timing
from modelprofile.report.folder import folder_name
from modelprofile.report.stored_runs import list_runs
from modelprofile.storage import Location
from profiler_runner import assembly
from profiler_runner.node_output import NodeOutput
from profiler_runner.publish import publish
from profiler_runner.recorder.contract import Exit, Failure, Reason
from profiler_runner.recorder.scratch import Scratch, save
from profiler_runner.retention import remove_old_runs
from profiler_runner.verdicts import earlier_verdict
from tests import storage_servers
from tests.control_plane.test_runs import MODEL
from tests.reports import benchmark_of


@pytest.fixture(params=["folder", "s3", "azure", "google"])
def output(request, tmp_path, monkeypatch):
    if request.param == "folder":
        yield Location(tmp_path / "output")
        return
    with getattr(storage_servers, request.param)(tmp_path) as server:
        server.set_environment(monkeypatch)
        yield Location(server.url) / "output"


def store_run(output, tmp_path, day, *, namespace="n", uid="u", name="p", folder=None, **more):
    origin = uid and Origin(namespace=namespace, profile_uid=uid, number=day, job=f"p-{day:010}")
    created = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(days=day)
    report = Report(name=name, created_at=created, origin=origin, benchmark=benchmark_of(1), **more)
    (tmp_path / "file").write_text(report.to_json())
    folder = folder or folder_name(f"p-{day:010}", created)
    for file in ("report.json", "traces/rank0.json"):
        (output / folder / file).upload(tmp_path / "file")
    return folder, report


def test_nodes_that_fail_in_one_second_each_keep_a_folder_and_count_as_one_run(output, tmp_path, monkeypatch):
    old, _ = store_run(output, tmp_path, 1)
    good, _ = store_run(output, tmp_path, 2)
    now = datetime(2027, 2, 1, tzinfo=UTC)
    monkeypatch.setattr(assembly, "datetime", SimpleNamespace(now=lambda _: now))
    origin = Origin(namespace="n", profile_uid="u", number=3, job=f"p-{3:010}")
    spec = Spec.model_validate({"model": MODEL, "nodes": 3, "keepLast": 2})
    folders = []
    for node in (2, 1, 0):
        (scratch := tmp_path / f"node{node}").mkdir()
        save(Scratch(scratch).exit, Exit(1, failure=Failure(Reason.HUNG, f"on node {node}")))
        request = Request.for_spec(
            spec, profile="p", run=origin.job, scratch=scratch, output=output.text, info=RunInfo(origin=origin)
        )
        request.node = node
        report, folder = publish(request, [NodeOutput(scratch, node)])
        folders.append(folder)
        assert earlier_verdict(request).reason == "Hung"
    assert remove_old_runs(request, report) == ""
    stored = {run.folder: run for run in list_runs(output, "p") if run.was_written_by("u")}
    assert set(stored) == {good, *folders} and not (output / old / "report.json").is_file()
    assert [stored[folder].failure.message for folder in folders] == ["on node 2", "on node 1", "on node 0"]


def test_keep_last_removes_only_the_profiles_own_older_runs_and_never_a_baseline(output, tmp_path):
    store = partial(store_run, output, tmp_path)
    over = BudgetResult(passed=False, reason="BudgetExceeded", message="")
    (in_status, _), (held, _) = store(1), store(2)
    passed = BudgetResult(
        passed=True, reason="WithinBudget", message="", baseline=BaselineRun(name="p@2", folder=held, timing=Timing())
    )
    strangers = [store(3, uid="earlier"), store(4, uid=None), store(5, name="p2"), store(6, folder="golden")]
    removed = [store(7)[0], store(9, budget=over)[0]]
    kept = [store(8, budget=passed)[0], store(10, budget=over)[0]]
    newest, report = store(11, budget=over)
    (output / f"{removed[0]}-notes.txt").upload(tmp_path / "file")

    def prune(**spec):
        spec = Spec.model_validate(
            {"model": MODEL, "budget": {"maxSlowdownPercent": 1, "baseline": {"stored": True}}, **spec}
        )
        info = RunInfo(origin=report.origin, kept_folders=[in_status])
        request = Request.for_spec(
            spec, profile="p", run=report.origin.job, scratch=tmp_path, output=output.text, info=info
        )
        assert remove_old_runs(request, report) == ""
        return {name.partition("/")[0] for name in output.files()}

    everything = prune()
    assert everything >= {*removed, *kept, in_status, held, newest, *(folder for folder, _ in strangers)}
    assert prune(keepLast=2) == everything - set(removed)
