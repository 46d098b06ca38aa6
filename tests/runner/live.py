"""A traceable pod and a run that traces it, as plain processes. The test plays the operator and the kubelet."""

import os
import secrets
import subprocess
import sys
import time

from hack.cluster.control_plane import free_port
from hack.cluster.kubectl import wait_for
from modelprofile.api import sidecar
from modelprofile.api.run import RECORDER_PROGRAM, Request
from modelprofile.api.spec import Spec
from modelprofile.api.target import ROSTER_FILE, ROSTER_FOLDER, Invitation, InvitedPod, Roster
from profiler_runner.node_output import NodeOutput
from profiler_runner.prepare import prepare
from profiler_runner.publish import publish
from tests.commands import ROOT, WORKLOADS


def write_whole(path, text):
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").replace(path)


class PlayedPod:
    def __init__(self, folder, name, workloads, stack, python=sys.executable):
        """With a container for each workload."""
        self.name, self.root, self._stack = name, folder / name, stack
        self.annotation, self.log = folder / f"{name}.annotation", folder / f"{name}.log"
        self.containers = {str(number): f"c{number}" for number in range(len(workloads) or 1)}
        for number in self.containers:
            (self.root / number).mkdir(parents=True)
        (config := folder / "kineto.conf").write_text(*sidecar.METADATA["annotations"].values())
        self.start_sidecar()
        self.jobs = []
        for number, workload in enumerate(workloads):
            given = sidecar.container_additions(str(number))["env"]
            variables = {each["name"]: each["value"].replace(sidecar.TRACES_ROOT, str(self.root)) for each in given}
            command = [python, WORKLOADS / "running.py", workload]
            self.jobs.append(self._start(command, variables | {"KINETO_CONFIG": str(config)}))

    def start_sidecar(self):
        self.sidecar = self._start([sys.executable, "-S", "-m", "profiler_runner.sidecar", self.root, self.annotation])

    def _start(self, command, variables=None):
        with self.log.open("ab") as log:
            process = subprocess.Popen(command, cwd=ROOT, env=os.environ | (variables or {}), stdout=log, stderr=log)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def traces(self):
        return list(self.root.glob("*/trace-*"))

    def steps(self):
        return self.log.read_text().count("step ")

    def assert_unharmed(self):
        before = self.steps()
        wait_for(lambda: self.steps() > before, "another step")
        wait_for(lambda: not self.traces(), "the traces to be removed", 20)
        assert [job.poll() for job in (*self.jobs, self.sidecar)] == [None] * (len(self.jobs) + 1)


class PlayedRun:
    def __init__(self, scratch, pods, stack, most_bytes=1 << 30, seconds=1, target=None, **spec):
        spec = Spec.model_validate({"target": {"pod": "any", "seconds": seconds, **(target or {})}, **spec})
        self.request = Request.for_spec(spec, profile="p", run="r", scratch=scratch, output=str(scratch / "out"))
        self.meeting = {"address": "127.0.0.1", "port": free_port(), "token": secrets.token_hex(16)}
        prepare(self.request)
        (scratch / ROSTER_FOLDER).mkdir()
        invited = [InvitedPod(name=pod.name, containers=pod.containers, most_bytes=most_bytes) for pod in pods]
        write_whole(scratch / ROSTER_FOLDER / ROSTER_FILE, Roster(**self.meeting, pods=invited, notes=[]).to_json())
        self.process = stack.enter_context(subprocess.Popen([sys.executable, scratch / RECORDER_PROGRAM]))
        stack.callback(self.process.terminate)
        for pod in pods:
            invitation = Invitation(**self.meeting, pod=pod.name, expires=time.time() + 60, collector="uid")
            write_whole(pod.annotation, invitation.to_json())

    def report(self):
        self.process.wait(120)
        report, name = publish(self.request, [NodeOutput(self.request.scratch, 0)])
        self.folder = self.request.scratch / "out" / name
        return report
