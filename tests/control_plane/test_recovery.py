import json
import signal

from prometheus_client.parser import text_string_to_metric_families

from hack.cluster.kubectl import wait_for
from modelprofile.api.children import PROFILE_UID_LABEL
from tests.control_plane.test_runs import MODEL


def writes_by_anyone(plane):
    text = plane.kubectl("get", "--raw=/metrics")
    lines = "\n".join(line for line in text.splitlines() if line.startswith("apiserver_request_total"))
    return sum(
        sample.value
        for family in text_string_to_metric_families(lines)
        for sample in family.samples
        if sample.labels["verb"] in ("POST", "PUT", "PATCH", "DELETE")
        and (
            sample.labels["resource"] == "modelprofiles"
            or (sample.labels["resource"] in ("jobs", "deployments", "services") and not sample.labels["subresource"])
        )
    )


def test_a_restart_writes_nothing(plane, here, operator):
    # The garbage collector learns of a new CRD late, and its deletions would be counted too.
    children = ("jobs,deployments,services", "--all-namespaces", f"--selector={PROFILE_UID_LABEL}")
    wait_for(lambda: not plane.kubectl.get(*children)["items"], "the children of earlier tests to go")
    here.apply("p", model=MODEL, tensorboard={"enabled": True})
    here.pod("p")
    before = writes_by_anyone(plane)
    operator.kill()
    operator.start()
    wait_for(
        lambda: (
            "modelprofile_reconcile_seconds_count 0" not in (text := operator.metrics()) and "queue_depth 0" in text
        ),
        "rest",
    )
    assert writes_by_anyone(plane) == before > 0


def test_a_deletion_during_a_gap_in_the_watch_is_noticed(plane, here, operator):
    here.apply("p", model=MODEL)
    here.pod("p")
    operator.process.send_signal(signal.SIGSTOP)
    try:
        for while_the_operator_sleeps in (lambda: here.kubectl("delete", "jobs", "--all"), lambda: None):
            # The second restart empties the server's history, so that the watch cannot be resumed.
            plane.kill("kube-apiserver")
            plane.start_api_server()
            while_the_operator_sleeps()
    finally:
        operator.process.send_signal(signal.SIGCONT)
    here.explains("p", "Failed", "JobDeleted")


def test_logs_are_json(here, operator):
    here.apply("p", model=MODEL)
    here.event("p", "Starting")
    assert any(f"{here.name}/p" in json.loads(line)["message"] for line in operator.log.read_text().splitlines()[::-1])
    assert all(json.loads(line)["severity"] for line in operator.log.read_text().splitlines())
