"""Users' own workloads, for profiles with a target."""

from hack.cluster import images
from modelprofile.api.restricted import restricted_container
from modelprofile.api.target import TRACEABLE_LABEL

TRACEABLE = {TRACEABLE_LABEL: "true"}


def template(labels, *command, **container):
    """Of a restricted pod that has tests/workloads at /code."""
    main = {
        "name": "main",
        "image": images.RUNNER,
        "command": list(command),
        "env": [{"name": "USER", "value": "trainer"}, *container.pop("env", ())],
        "volumeMounts": [{"name": "code", "mountPath": "/code"}],
        "securityContext": restricted_container(read_only=False),
    }
    spec = {
        "securityContext": {"runAsNonRoot": True, "runAsUser": 1234, "seccompProfile": {"type": "RuntimeDefault"}},
        "terminationGracePeriodSeconds": 5,
        "containers": [main | container],
        "volumes": [{"name": "code", "configMap": {"name": "code"}}],
    }
    return {"metadata": {"labels": labels}, "spec": spec}


def running(labels, workload, **container):
    return template(labels, "python3", "/code/running.py", workload, **container)


def pod(name, content):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": content["metadata"] | {"name": name},
        "spec": content["spec"],
    }


def deployment(name, content):
    spec = {"selector": {"matchLabels": {"app": name}}, "template": content}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def job(name, content, **spec):
    content = content | {"spec": content["spec"] | {"restartPolicy": "Never"}}
    spec = {"template": content, "backoffLimit": 0} | spec
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


def restarts(pod):
    return sum(
        each["restartCount"] for kind in ("initContainer", "container") for each in pod["status"][f"{kind}Statuses"]
    )
