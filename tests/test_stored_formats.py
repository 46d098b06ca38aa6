"""What users stored with a release opens whole in every later one. Never edit the fixtures; add new ones."""

import json
from datetime import UTC, datetime

from modelprofile.api.report import Report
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


def test_a_stored_profile_keeps_its_result_and_is_not_run_again():
    stored = json.loads((FORMAT_1 / "profile.json").read_text())
    stored["metadata"]["generation"] += 1
    stored["spec"]["suspend"] = True
    plan = reconcile(Observed(read_record(kinds.PROFILE, stored)), CONFIG, datetime.now(UTC))
    kept = {key: value for key, value in stored["status"].items() if key not in ("conditions", "observedGeneration")}
    assert plan.actions == [] and includes(plan.status.to_dict(), kept)
