"""One test's namespace, with the user's view of its profiles."""

import itertools
import json
import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from hack.cluster.cluster import restricted_namespace
from hack.cluster.kubectl import wait_for
from hack.cluster.profile_watch import ProfileWatch
from hack.tools import kubernetes_program
from tests.commands import manifest, modelprofile
from tests.status_rules import check_kstatus

_numbers = itertools.count(int(time.time()) % 100_000 * 100)


@contextmanager
def checked_watch(kubectl):
    """Holds every status that any test causes to the kstatus rules."""
    watch = ProfileWatch(kubectl)
    yield watch
    watch.stop()
    for _, profile in watch.history:
        check_kstatus(profile)


class Namespace:
    def __init__(self, kubectl, watch, name=None):
        self.name, self.watch = name or f"test-{next(_numbers)}", watch
        self.kubectl = kubectl.within(self.name)
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}
        self.kubectl.apply(restricted_namespace(self.name), account, flags=("--server-side",))
        self._written = {}

    def apply(self, name, **spec):
        self._remember(self.kubectl.apply(manifest(name, **spec), flags=("--output=json",)))

    def edit(self, name, **spec):
        self._remember(self.patch("modelprofile", name, {"spec": spec}, "--output=json"))

    def patch(self, kind, name, change, *flags):
        return self.kubectl("patch", kind, name, "--type=merge", f"--patch={json.dumps(change)}", *flags)

    def _remember(self, answer):
        metadata = json.loads(answer)["metadata"]
        self._written[metadata["name"]] = (metadata["uid"], metadata["generation"])

    def profile(self, name):
        return self.watch.latest.get((self.name, name))

    def wait(self, name, holds=lambda status: True, seconds=90, **fields):
        """The first status of the latest spec that has these fields."""

        def matching():
            if not (profile := self.profile(name)):
                return None
            status, metadata = profile["status"], profile["metadata"]
            uid, generation = self._written.get(name, (metadata["uid"], 1))
            current = metadata["uid"] == uid and status["observedGeneration"] >= generation
            return current and fields.items() <= status.items() and holds(status) and status

        return wait_for(
            matching, lambda: f"{name} to have {fields}, not {(self.profile(name) or {}).get('status')}", seconds, 0.02
        )

    def finished(self, name):
        return self.wait(name, lambda status: "completionTime" in status)

    def condition(self, name, kind, reason):
        def find(status):
            return next(
                (each for each in status["conditions"] if (each["type"], each["reason"]) == (kind, reason)), None
            )

        return find(self.wait(name, find))

    def history(self, name):
        own = (self.name, name)
        return [
            each["status"]
            for _, each in self.watch.history
            if (each["metadata"]["namespace"], each["metadata"]["name"]) == own
        ]

    def event(self, name, reason):
        selector = f"--field-selector=involvedObject.kind=ModelProfile,involvedObject.name={name},reason={reason}"
        return wait_for(lambda: self.kubectl.get("events", selector)["items"], f"an Event {reason}")[0]

    def explains(self, name, phase, reason, *words):
        """Wait for a reason, and check that its message and its Event tell the cause."""
        status = self.wait(name, lambda status: status["reason"] == reason or "completionTime" in status)
        assert (status["phase"], status["reason"]) == (phase, reason), status["message"]
        assert all(word in status["message"] for word in words), status["message"]
        assert self.event(name, reason)["message"]
        return status

    def list(self, kind, *flags):
        return self.kubectl.get(kind, *flags)["items"]

    def names(self, kind):
        return sorted(item["metadata"]["name"] for item in self.list(kind))

    def pod(self, name):
        (instance,) = self.wait(name, lambda status: "instances" in status)["instances"]
        return self.kubectl.get("pod", instance["name"])

    def plugin_environment(self):
        programs = (Path(kubernetes_program("kubectl")).parent, Path(sys.executable).parent, os.environ["PATH"])
        return self.kubectl.environment | {"PATH": os.pathsep.join(map(str, programs))}

    def plugin(self, *arguments, expect=0, cwd=None, env=None):
        return modelprofile(
            "-n", self.name, *arguments, expect=expect, cwd=cwd, env=self.plugin_environment() | (env or {})
        )

    def clear(self):
        self.kubectl("delete", "modelprofiles", "--all", "--wait=false")
