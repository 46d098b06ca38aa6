"""What must hold for every status, and how GitOps tools read one."""

import json
import subprocess

import yaml

from tests.commands import ROOT


def check_kstatus(profile):
    status, generation = profile["status"], profile["metadata"]["generation"]
    assert status["observedGeneration"] <= generation
    if status["observedGeneration"] == -1:
        assert list(status) == ["observedGeneration"]
        return
    conditions = {condition["type"]: condition for condition in status["conditions"]}
    truths = {kind: conditions[kind]["status"] for kind in ("Ready", "Reconciling", "Stalled") if kind in conditions}
    assert (
        truths
        == {
            "Pending": {"Ready": "False", "Reconciling": "True"},
            "Running": {"Ready": "False", "Reconciling": "True"},
            "Failed": {"Ready": "False", "Stalled": "True"},
            "Succeeded": {"Ready": "True"},
        }[status["phase"]]
    )
    assert (conditions["Ready"]["reason"], conditions["Ready"]["message"]) == (status["reason"], status["message"])
    for condition in conditions.values():
        assert condition["observedGeneration"] == status["observedGeneration"]
        assert condition["reason"].isalpha() and condition["message"] and condition["lastTransitionTime"]
    is_over = status["phase"] in ("Succeeded", "Failed") or status["reason"] == "BaselinePending"
    assert ("completionTime" in status) == is_over


def _lua(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"[{_lua(key)}] = {_lua(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ", ".join(map(_lua, value)) + "}"
    if isinstance(value, str):
        return '"' + "".join(f"\\{byte:03}" for byte in value.encode()) + '"'
    return json.dumps(value)


def argo_health(profile):
    """Run the shipped check as Argo CD does: under Lua 5.1, with no libraries."""
    (script,) = yaml.safe_load((ROOT / "deploy/argocd-health.yaml").read_text())["data"].values()
    subject = {"metadata": {"generation": profile["metadata"]["generation"]}, "status": profile["status"]}
    program = (
        f"local check = loadstring({_lua(script)}); setfenv(check, {{obj = {_lua(subject)}}}); print(check().status)"
    )
    return subprocess.run(["lua5.1", "-"], input=program, capture_output=True, text=True, check=True).stdout.strip()
