"""Plays Kueue's part for batch Jobs, after its job framework's reconciler and webhooks."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer

from hack.cluster.kubectl import wait_for

QUEUE = "kueue.x-k8s.io/queue-name"
FLAVOR = {"kubernetes.io/os": "linux"}


@dataclass
class Workload:
    pods: int
    active: bool = True
    admitted: bool = False


class Kueue:
    """Every queue in `queues` has quota for anything. It acts only when `reconcile` is called."""

    def __init__(self, here, *queues):
        self.here, self.queues, self.workloads = here, queues, {}

    def reconcile(self):
        for job in self.here.list("jobs", f"--selector={QUEUE}"):
            name, spec = job["metadata"]["name"], job["spec"]
            pods = min(spec["parallelism"], spec["completions"])
            workload = self.workloads.setdefault(name, Workload(pods))
            if workload.pods != pods:
                # A Job that no longer matches gets a new Workload. Its flavor is taken back only if it was running.
                self.workloads[name] = Workload(pods)
                if not spec["suspend"]:
                    self._stop(name)
            elif spec["suspend"] and workload.active and job["metadata"]["labels"][QUEUE] in self.queues:
                started = {"suspend": False, "template": {"spec": {"nodeSelector": FLAVOR}}}
                version = {"resourceVersion": job["metadata"]["resourceVersion"]}
                self.here.patch("job", name, {"metadata": version, "spec": started})
                workload.admitted = True

    def until(self, holds, what):
        return wait_for(lambda: self.reconcile() or holds(), what)

    def preempt(self, name, *, deactivate=False):
        self.workloads[name].active, self.workloads[name].admitted = not deactivate, False
        self._stop(name)

    def _stop(self, name):
        self.here.patch("job", name, {"spec": {"suspend": True}})
        # A Job's nodes can be changed only while it has no start time.
        self.here.patch("job", name, {"status": {"startTime": None}}, "--subresource=status")
        self.here.patch("job", name, {"spec": {"template": {"spec": {"nodeSelector": None}}}})

    def _review(self, request):
        """With a default queue, Jobs and Deployments' pods without a queue go there."""
        new, old = request["object"], request.get("oldObject")
        labels = new["metadata"].get("labels", {})
        if old:
            changed = labels.get(QUEUE) != old["metadata"]["labels"].get(QUEUE)
            return {"allowed": not changed or (QUEUE in labels and new["spec"]["suspend"])}
        changes = {"/metadata/labels": {QUEUE: "default"} | labels}
        if new["kind"] == "Job":
            changes["/spec/suspend"] = True
        elif new["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet":
            changes["/spec/schedulingGates"] = [{"name": "kueue.x-k8s.io/admission"}]
        else:
            return {"allowed": True}
        patch = json.dumps([{"op": "add", "path": path, "value": value} for path, value in changes.items()])
        return {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}

    @contextmanager
    def with_default_queue(self, plane):
        review = self._review

        class Webhook(BaseHTTPRequestHandler):
            def do_POST(self):
                asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                request = asked.pop("request")
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(asked | {"response": {"uid": request["uid"], **review(request)}}).encode())

        server, tls = HTTPServer(("127.0.0.1", 0), Webhook), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(plane.certificate, plane.key)
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        authority = base64.b64encode(plane.certificate.read_bytes()).decode()
        hook = {
            "name": "kueue.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}/", "caBundle": authority},
            "rules": [
                {"operations": operations, "apiGroups": [group], "apiVersions": ["v1"], "resources": [resource]}
                for operations, group, resource in ((["CREATE", "UPDATE"], "batch", "jobs"), (["CREATE"], "", "pods"))
            ],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.here.name}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        kind, kubectl = "MutatingWebhookConfiguration", self.here.kubectl
        about = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": self.here.name}}
        kubectl.apply(about | {"webhooks": [hook]})
        try:
            probe = ("create", "job", "probe", "--image=any", "--dry-run=server", "--output=json")
            wait_for(lambda: QUEUE in kubectl(*probe), "the webhook")
            yield
        finally:
            kubectl("delete", kind, self.here.name)
            server.shutdown()
            server.server_close()
