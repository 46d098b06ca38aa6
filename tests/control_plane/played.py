"""Plays a profile's life through the pure core, with a clock of its own and pods that report what they are told."""

import json
from dataclasses import replace
from datetime import timedelta

from modelprofile.api.run import REQUEST_VARIABLE, Request
from modelprofile_operator import kinds
from modelprofile_operator.cluster.store import Store
from modelprofile_operator.plan import Create
from modelprofile_operator.reconcile import reconcile
from modelprofile_operator.records import read_record
from tests.control_plane.test_reconcile import CONFIG, NOW
from tests.control_plane.test_runs import MODEL
from tests.status_rules import check_kstatus


class Played:
    def __init__(self, name="p", baseline=None, **spec):
        metadata = {"uid": name, "namespace": "n", "name": name, "resourceVersion": "1", "generation": 1}
        self.body = {"metadata": metadata, "spec": spec if "script" in spec else {"model": MODEL} | spec, "status": {}}
        self.baseline, self.now, self.job, self.pod = baseline, NOW, None, None
        self.jobs_created, self.phases = 0, []
        self.settle()

    @property
    def status(self):
        return self.body["status"]

    @property
    def request(self):
        variables = self.job["spec"]["template"]["spec"]["containers"][1]["env"]
        return Request.model_validate_json(
            next(each["value"] for each in variables if each["name"] == REQUEST_VARIABLE)
        )

    def _from_the_store(self):
        store, played = Store(wake=lambda uid: None), [self]
        while (baseline := played[-1].baseline) and baseline not in played:
            played.append(baseline)
        for each in played:
            store.put(kinds.PROFILE, each.body)
        return store.observe(self.body["metadata"]["uid"])

    def settle(self):
        """Until status stays as it is."""
        for _ in range(9):
            jobs = [read_record(kinds.JOB, self.job)] if self.job else []
            pods = [read_record(kinds.POD, self.pod)] if self.pod else []
            observed = replace(self._from_the_store(), jobs=jobs, pods=pods, fresh=True)
            self.plan = plan = reconcile(observed, CONFIG, self.now)
            if created := [each for each in plan.actions if isinstance(each, Create) and each.kind is kinds.JOB]:
                self.jobs_created += 1
                self.job = created[0].body
                self.job["metadata"] |= {"uid": f"job-{self.jobs_created}", "resourceVersion": "1"}
            elif plan.status:
                self.body["status"] = plan.status.to_dict()
                self.phases.append(self.status["phase"])
                check_kstatus(self.body)
            else:
                return self.status
        raise AssertionError("it does not settle")

    def edit(self, **spec):
        self.body["spec"] = {key: value for key, value in (self.body["spec"] | spec).items() if value is not None}
        self.body["metadata"]["generation"] += 1
        return self.settle()

    def wait(self, **time):
        self.now += timedelta(**time)
        return self.settle()

    def finish(self, milliseconds=10, *, ended_at=None, exit_code=0, **verdict):
        summary = {"latencyP50Ms": milliseconds, "throughput": 1000 / milliseconds}
        done = {"reason": "Completed", "message": "Fine.", "folder": f"2027-{self.jobs_created}", "summary": summary}
        moment = (ended_at or self.now).isoformat()

        def ended(name, message="", code=0):
            state = {"message": message, "exitCode": code, "startedAt": moment, "finishedAt": moment}
            return {"name": name, "state": {"terminated": state}}

        owner = {"kind": "Job", "uid": self.job["metadata"]["uid"], "controller": True}
        containers = [ended("prepare"), ended("profile"), ended("publish", json.dumps(done | verdict), exit_code)]
        labels = self.job["spec"]["template"]["metadata"]["labels"] | {
            "batch.kubernetes.io/controller-uid": owner["uid"]
        }
        self.pod = {
            "metadata": {"labels": labels}
            | {"uid": "pod", "namespace": "n", "name": "pod", "resourceVersion": "1", "ownerReferences": [owner]},
            "spec": {"nodeName": "node"},
            "status": {"phase": "Failed" if exit_code else "Succeeded", "containerStatuses": containers},
        }
        return self.settle()

    def run(self, milliseconds, **spec):
        """A new run, with its second measurement if it gets one."""
        self.edit(runId=str(self.jobs_created), **spec)
        while "completionTime" not in self.status:
            self.finish(milliseconds)
        return self.status
