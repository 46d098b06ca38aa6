"""What users stored with a release opens whole in every later one. Never edit the fixtures; add new ones."""

import json
from datetime import UTC, datetime

from modelprofile.api.report import Report
from modelprofile.api.status import Status
from modelprofile.report.summary import summarise
from modelprofile_operator import kinds
from modelprofile_operator.plan import Observed
from modelprofile_operator.reconcile import reconcile
from modelprofile_operator.records import read_record
from tests.commands import ROOT
from tests.control_plane.test_reconcile import CONFIG

FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"


def includes(whole, part):
    if isinstance(part, dict):
        return all(key in whole and includes(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(includes, whole, part))
    return whole == part


def test_a_stored_report_loses_nothing():
    stored = json.loads((FORMAT_1 / "report.json").read_text())
    assert includes(Report.model_validate(stored).to_dict(), stored)


def test_the_figures_of_the_probe_of_the_cores_are_kept():
    probe = {"handoverUs": [20.0, 31.0], "oneThreadMs": 15.0}
    report, profile = (json.loads((FORMAT_1 / name).read_text()) for name in ("report.json", "profile.json"))
    report["benchmark"] |= probe
    for run in (profile["status"], *profile["status"]["history"]):
        run["summary"] |= probe
    assert includes(Report.model_validate(report).to_dict(), report)
    assert includes(Status.model_validate(profile["status"]).to_dict(), profile["status"])


def test_a_stored_p99_of_ten_calls_is_not_used():
    report = Report.model_validate_json((FORMAT_1 / "report.json").read_text())
    assert report.benchmark.latency_ms.p99 and summarise(report).latency_p99_ms is None


def test_a_stored_profile_keeps_its_result_and_is_not_run_again():
    stored = json.loads((FORMAT_1 / "profile.json").read_text())
    stored["metadata"]["generation"] += 1
    stored["spec"]["suspend"] = True
    plan = reconcile(Observed(read_record(kinds.PROFILE, stored)), CONFIG, datetime.now(UTC))
    kept = {key: value for key, value in stored["status"].items() if key not in ("conditions", "observedGeneration")}
    assert plan.actions == [] and includes(plan.status.to_dict(), kept)
