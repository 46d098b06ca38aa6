"""The API server and the models must refuse the same manifests."""

import pytest
import yaml
from pydantic import ValidationError

from hack.cluster.kubectl import KubectlError
from modelprofile.api.spec import Spec
from tests.commands import ROOT, manifest

MODEL = {"path": "/m.pt", "inputs": [{"shape": [1]}]}
CLAIM = {"claimName": "c", "mountPath": "/data"}
BAD = [
    ({"model": {}}, "exactly one of path"),
    ({"model": MODEL | {"factory": "a:b"}}, "exactly one of path"),
    ({"model": {"factory": "a:b"}}, "factory needs inputs"),
    ({"model": MODEL | {"kwargs": {"a": 1}}}, "kwargs needs factory"),
    ({"model": {"factory": "nets.py", "inputs": [{"shape": [1]}]}}, "model.factory"),
    ({"model": MODEL | {"inputs": [{"shape": [0]}]}}, "shape"),
    ({"model": MODEL | {"inputs": [{"shape": [1], "dtype": "string"}]}}, "dtype"),
    ({"script": {"command": ["python"]}}, "exactly one of model, script"),
    ({"model": MODEL | {"weights": "/w.pt"}}, "weights needs factory"),
    ({"model": MODEL | {"inputs": [{"shape": [1], "file": "/x.pt"}]}}, "exactly one of shape, file"),
    ({"model": MODEL | {"inputs": [{"shape": [1], "min": 2, "max": 1.5}]}}, "min at most max"),
    ({"model": {"huggingFace": "a/b", "generate": {}, "mode": "Training"}}, "generate needs mode"),
    ({"model": MODEL | {"mode": "Training"}, "benchmark": {"concurrency": 2}}, "concurrency needs"),
    ({"tuning": {"enabled": True}, "nodes": 2}, "tuning needs a model"),
    ({"budget": {"baseline": {"profile": "a"}}}, "baseline needs maxSlowdownPercent"),
    ({"budget": {"maxSlowdownPercent": 1, "baseline": {"profile": "a", "lastPassing": True}}}, "set one of run"),
    ({"budget": {"maxSlowdownPercent": 1, "baseline": {"stored": False}}}, "set one of run"),
    ({"schedule": "0 3 * *"}, "schedule"),
    ({"timeZone": "UTC"}, "timeZone needs schedule"),
    ({"keepLast": 0}, "keepLast"),
    ({"output": {"path": "ftp://host/results"}}, "output.path"),
    ({"output": {"path": "https://a.blob.core.windows.net/results?sig=secret"}}, "output.path"),
    ({"gpus": -1}, "gpus"),
    ({"gpu": 1}, "gpu"),
    ({"gpuResource": "cpu"}, "gpuResource"),
    ({"profiler": {"active": 0}}, "profiler.active"),
    ({"benchmark": {"durationSeconds": 0}}, "durationSeconds"),
    ({"benchmark": {"durationSeconds": 1, "requests": 1}}, "not both"),
    ({"tensorboard": {"expose": "Ingress"}}, "expose"),
    ({"output": {"path": "/data"}}, "output.path must be inside"),
    ({"volumes": [CLAIM], "output": {"path": "/database"}}, "output.path must be inside"),
    ({"volumes": [CLAIM], "output": {"path": "/data/../etc"}}, "output.path"),
    (
        {"volumes": [{"configMapName": "c", "mountPath": "/data"}], "output": {"path": "/data"}},
        "output.path must be inside",
    ),
    ({"volumes": [CLAIM, CLAIM]}, "different mountPaths"),
    ({"volumes": [CLAIM | {"subPath": "a/../.."}]}, "subPath"),
    ({"volumes": [CLAIM | {"subPath": "/etc"}]}, "subPath"),
    ({"volumes": [CLAIM | {"mountPath": "/modelprofile/scratch"}]}, "must not be in /modelprofile"),
    ({"volumes": [{"hostPath": "/", "mountPath": "/host"}]}, "hostPath"),
    ({"model": {"factory": "a:b", "inputs": [{"shape": [1]}], "kwargs": {}, "kwargsJson": "{}"}}, "not both"),
    ({"volumes": [CLAIM | {"secretName": "s"}]}, "exactly one of claimName"),
    ({"labels": {"team": "not a value"}}, "labels"),
    ({"labels": {"kueue.x-k8s.io/queue-name": "a"}}, "queueName"),
    ({"annotations": {"modelprofile.dev/released": "true"}}, "annotations must not"),
    ({"annotations": {"volume.beta.kubernetes.io/storage-class": "a"}}, "class or volume"),
    ({"pod": {"initContainers": [{"name": "publish", "image": "a"}]}}, "name must not be"),
    (
        {"pod": {"initContainers": [{"name": "a", "image": "a", "securityContext": {"runAsUser": 0}}]}},
        "securityContext",
    ),
    ({"pod": {"resourceClaims": [{"name": "gpu"}]}}, "exactly one of resourceClaimName"),
    ({"pod": {"hostNetwork": True}}, "hostNetwork"),
    ({"pod": {"resources": {"limits": {"memory": "2GB"}}}}, "memory"),
    ({"pod": {"labels": {"modelprofile.dev/profile-uid": "x"}}}, "labels must not"),
    ({"pod": {"annotations": {"modelprofile.dev/trace": "{}"}}}, "annotations must not"),
    ({"pod": {"annotations": {"container.apparmor.security.beta.kubernetes.io/profile": "unconfined"}}}, "AppArmor"),
]


def server_accepts(plane, *profiles):
    return plane.kubectl.apply(*profiles, flags=("--dry-run=server", "--output=json"))


@pytest.mark.parametrize(("change", "words"), BAD)
def test_a_bad_manifest_is_refused_by_name(plane, change, words):
    spec = {"model": MODEL} | change
    with pytest.raises(KubectlError, match=words):
        server_accepts(plane, manifest(**spec))
    with pytest.raises(ValidationError, match=words):
        Spec.model_validate(spec)


def test_the_server_and_the_models_fill_in_the_same_defaults(plane):
    spec = {
        "model": {"factory": "a.b:c", "kwargs": {"deep": {"list": [1]}}, "inputs": [{"shape": []}]},
        "volumes": [CLAIM | {"mountPath": "/data/", "subPath": ".hidden/..x"}],
        "output": {"path": "/data"},
        "pod": {"resources": {"limits": {"cpu": 0.5, "memory": "1Gi"}}},
    }
    stored = yaml.safe_load(server_accepts(plane, manifest(**spec)))["spec"]
    assert Spec.model_validate(stored) == Spec.model_validate(spec)
    assert (stored["gpus"], stored["profiler"]["active"], stored["volumes"]) == (1, 5, spec["volumes"])


def test_every_example_is_accepted(plane):
    documents = [each for path in ROOT.glob("examples/**/*.yaml") for each in yaml.safe_load_all(path.read_text())]
    profiles = [each for each in documents if each["kind"] == "ModelProfile"]
    assert len(yaml.safe_load(server_accepts(plane, *profiles))["items"]) == len(profiles)


def test_explain_describes_fields(plane):
    assert "0 profiles on the CPU" in plane.kubectl("explain", "mprof.spec.gpus")
