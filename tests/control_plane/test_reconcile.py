"""The pure core, on what is hard to cause in a cluster."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from modelprofile.api.run import RECORDER_STARTED
from modelprofile.api.status import Status
from modelprofile_operator import kinds
from modelprofile_operator.config import Config
from modelprofile_operator.plan import Create, Delete, Observed
from modelprofile_operator.reconcile import reconcile
from modelprofile_operator.records import Container, Job, Pod, read_record
from tests.control_plane.test_runs import MODEL
from tests.status_rules import check_kstatus

NOW = datetime(2027, 1, 1, tzinfo=UTC)
CONFIG = Config(image="tools", runner_image="runner", publish_resources={}, tensorboard_resources={})
DONE = {"reason": "Completed", "message": "Fine.", "folder": "2027-run", "summary": {"latencyP50Ms": 2.0}}


def profile(status=None, generation=1, **spec):
    metadata = {"uid": "u", "namespace": "n", "name": "p", "resourceVersion": "1", "generation": generation}
    return read_record(kinds.PROFILE, {"metadata": metadata, "spec": {"model": MODEL} | spec, "status": status or {}})


def started_job(**spec):
    (create,) = reconcile(Observed(profile(**spec)), CONFIG, NOW).actions
    job = Job("j", "n", create.body["metadata"]["name"], 1, False, "u", 1, True, False, None, False)
    return job, reconcile(Observed(profile(**spec), [job]), CONFIG, NOW).status.to_dict()


def ended(message="", exit_code=0, reason=""):
    return Container("terminated", reason, message, "image", exit_code, NOW, NOW)


def pod(publish, profile=None, phase="Running", reason="", disrupted=False):
    prepare = ended() if profile or publish.ended else Container()
    containers = prepare, profile or ended(RECORDER_STARTED), publish
    return Pod(
        "pod", "n", "pod", 1, False, "u", "j", True, NOW, "node", phase, reason, "why", None, disrupted, *containers
    )


def plan_for(the_pod, after=0, **changes):
    job, stored = started_job()
    plan = reconcile(Observed(profile(stored, **changes), [job], [the_pod]), CONFIG, NOW + timedelta(seconds=after))
    if plan.status:
        check_kstatus({"metadata": {"generation": 2}, "status": plan.status.to_dict()})
    return plan


json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters(), max_size=300),
    lambda inner: (
        st.lists(inner, max_size=5)
        | st.dictionaries(st.sampled_from(["latencyP50Ms", "findings", "id", "device"]), inner)
    ),
    max_leaves=6,
)
near_verdicts = st.dictionaries(st.sampled_from(list(DONE)), json_values).map(lambda change: json.dumps(DONE | change))


def check_termination_message(message, exit_code):
    status = plan_for(pod(ended(message, exit_code)), budget={"maxSlowdownPercent": 10, "minThroughput": 1}).status
    assert status.finished and status.message.isprintable() and len(status.to_json()) < 20_000
    assert ".." not in (status.results_path or "").split("/")
    assert Status.model_validate_json(status.to_json()).to_dict() == status.to_dict()


@given(st.text(st.characters()) | near_verdicts | st.just("[" * 4096), st.sampled_from([0, 1]))
@example('{"reason": "TimedOut", "message": ""}', 1)
def test_any_termination_message_ends_the_run_with_a_status_that_can_be_stored(message, exit_code):
    check_termination_message(message, exit_code)


def test_success_needs_both_the_verdict_and_a_clean_exit():
    assert plan_for(pod(ended(json.dumps(DONE)))).status.results_path == "/modelprofile/results/2027-run"
    assert plan_for(pod(ended(json.dumps(DONE), exit_code=1))).status.reason == "PublishFailed"
    assert plan_for(pod(ended("", 137, "OOMKilled"))).status.message.startswith("Publishing ran out of memory")


def test_a_run_that_finished_unseen_is_not_undone_by_suspend():
    assert plan_for(pod(ended(json.dumps(DONE))), generation=2, suspend=True).status.phase == "Succeeded"


@pytest.mark.parametrize("reason", ["GpuOutOfMemory", "KernelsMissing"])
def test_reasons_that_need_a_gpu_reach_status(reason):
    status = plan_for(pod(ended(json.dumps({"reason": reason, "message": "Do this."}), 1))).status
    assert (status.phase, status.reason, status.message) == ("Failed", reason, "Do this.")


def test_a_pod_that_the_node_turned_away_is_retried_after_a_pause():
    refused = pod(Container(), phase="Failed", reason="UnexpectedAdmissionError")
    assert plan_for(refused).status.reason == "PodRejected"
    assert [type(action) for action in plan_for(refused, after=60).actions] == [Create]


def test_a_run_that_is_evicted_again_and_again_fails_in_the_end():
    job, stored = started_job()
    stored["run"]["disruptions"] = 10
    evicted = pod(Container(), phase="Failed", reason="Evicted", disrupted=True)
    status = reconcile(Observed(profile(stored), [job], [evicted]), CONFIG, NOW).status
    assert (status.reason, status.run.number) == ("WorkloadFailed", 1) and "11 times" in status.message
    assert plan_for(evicted).status.run.disruptions == 1


def test_a_run_whose_node_rebooted_starts_afresh():
    lost = ended(exit_code=255, reason="Unknown")
    assert plan_for(pod(lost, lost, phase="Failed")).status.run.number == 2


@pytest.mark.parametrize("nodes", [1, 2])
def test_a_run_that_a_queue_preempts_keeps_its_job_however_often(nodes):
    job, stored = started_job(nodes=nodes)
    stored["run"]["disruptions"] = 10
    observed = Observed(profile(stored | {"startTime": NOW.isoformat()}, nodes=nodes), [replace(job, suspended=True)])
    plan = reconcile(observed, CONFIG, NOW)
    assert (plan.status.reason, plan.status.run.number, plan.actions) == ("Queued", 1, [])


def test_a_resumed_job_that_leaves_out_a_finished_node_is_replaced():
    job, stored = started_job(nodes=2)
    finished = replace(pod(ended(), phase="Succeeded"), is_first=False, name="second")
    waiting = replace(pod(Container()), prepare=Container("running", started=NOW), profile=Container())
    observed = Observed(profile(stored, nodes=2), [job], [waiting, finished])
    assert reconcile(observed, CONFIG, NOW).status.run.number == 1
    assert reconcile(observed, CONFIG, NOW + timedelta(seconds=20)).status.run.number == 2


def test_the_first_node_may_publish_when_the_others_have_gone():
    job, stored = started_job(nodes=2)
    observed = Observed(
        profile(stored, nodes=2), [job], [pod(Container("running", started=NOW), ended(RECORDER_STARTED))]
    )
    assert reconcile(observed, CONFIG, NOW).status.phase == "Running"


def test_a_verdict_that_the_kubelet_cut_is_said_to_be_cut():
    assert "cut the run's verdict" in plan_for(pod(ended(json.dumps(DONE)[:50]))).status.message


def test_a_node_that_keeps_refusing_the_pod_runs_into_the_start_timeout():
    refused = pod(Container(), phase="Failed", reason="UnexpectedAdmissionError")
    assert plan_for(refused, after=86400).status.reason == "TimedOut"


def test_a_pod_that_ignores_its_own_time_limit_is_ended():
    running = Container("running", started=NOW)
    assert plan_for(pod(running, running), after=3600).status.phase == "Running"
    stored = plan_for(pod(running, running), after=3700).status.to_dict()
    plan = reconcile(Observed(profile(stored), [started_job()[0]], [pod(running, running)]), CONFIG, NOW)
    assert stored["reason"] == "TimedOut" and [type(action) for action in plan.actions] == [Delete]


def test_a_sidecar_cannot_keep_a_finished_run_on_its_gpu():
    lingering = pod(ended(json.dumps(DONE)))
    observed = Observed(profile(plan_for(lingering).status.to_dict()), [started_job()[0]], [lingering])
    assert reconcile(observed, CONFIG, NOW).actions == []
    assert [type(action) for action in reconcile(observed, CONFIG, NOW + timedelta(minutes=1)).actions] == [Delete]


def test_a_default_changed_by_an_upgrade_repeats_nothing():
    stored = plan_for(pod(ended(json.dumps(DONE)))).status.to_dict()
    stored["run"]["fingerprint"] = "from the older release"
    restamped = reconcile(Observed(profile(stored)), CONFIG, NOW).status.to_dict()
    plan = reconcile(Observed(profile(restamped, generation=2, suspend=True)), CONFIG, NOW)
    assert (plan.actions, plan.status.phase) == ([], "Succeeded")


def test_a_verdict_is_read_even_when_its_pod_has_gone_before_its_turn():
    job, stored = started_job()
    observed = Observed(profile(stored), [replace(job, deleting=True)], departed_pods=[pod(ended(json.dumps(DONE)))])
    assert reconcile(observed, CONFIG, NOW).status.phase == "Succeeded"


def test_nodes_that_wait_for_the_others_give_their_gpus_back_and_pause():
    job, stored = started_job(nodes=2)
    alone = replace(pod(Container()), prepare=Container("running", started=NOW), profile=Container(), scheduled=NOW)
    observed = Observed(profile(stored, nodes=2), [job], [alone])
    assert reconcile(observed, CONFIG, NOW + timedelta(minutes=9)).status.job_name == job.name
    paused = reconcile(observed, CONFIG, NOW + timedelta(minutes=10)).status
    assert (paused.phase, paused.job_name, paused.run.retry_at) == ("Pending", None, NOW + timedelta(minutes=20))
    observed = Observed(profile(paused.to_dict(), nodes=2), [job], [alone])
    for minutes, actions in ((19, [Delete]), (20, [Delete, Create])):
        plan = reconcile(observed, CONFIG, NOW + timedelta(minutes=minutes))
        assert [type(action) for action in plan.actions] == actions


def test_the_fingerprint_of_a_stored_profile_outlasts_new_fields():
    volumes = [{"claimName": "data", "mountPath": "/data"}]
    spec = {"model": MODEL, "volumes": volumes, "pod": {"fsGroup": 5}}
    assert started_job(**spec, labels={"team": "a"})[1]["run"]["fingerprint"] == "3aefe9cad9"
