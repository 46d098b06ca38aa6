import json
import subprocess

import pytest
import yaml

from hack.tools import kubernetes_program
from tests.commands import manifest, modelprofile

HEAD = "apiVersion: modelprofile.dev/v1alpha1\nkind: ModelProfile\nmetadata: {name: p}\n"
TYPED = f"""{HEAD}spec:
  runId: 2027-01-02
  model:
    factory: /m.py:build
    inputs: [{{shape: [1]}}]
    kwargs:
      base: &base {{eps: 1e-5, big: 1.5e3, rate: .5, count: 1_000, mask: 0x1F, bias: off}}
      more: {{<<: *base, eps: -2E+2}}
      texts: ["1e5", "y", 12:30, 1:30.5, =, 2027-01-02T03:04:05Z, 1.2.3]
"""


def submitted(file, form="json", expect=0):
    return modelprofile("submit", file, "--dry-run", "-o", form, expect=expect)


def as_kubectl_reads(text):
    command = [kubernetes_program("kubectl"), "label", "--local", "--filename=-", "--output=json", "absent-"]
    return json.loads(subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout)["spec"]


def test_values_are_read_and_written_as_kubectl_reads_them(tmp_path):
    (file := tmp_path / "p.yaml").write_text(TYPED)
    spec = json.loads(submitted(file).stdout)["spec"]
    assert spec == as_kubectl_reads(submitted(file, "yaml").stdout)
    spec["model"]["kwargs"] = json.loads(spec["model"].pop("kwargsJson"))  # As text, since the server would sort them.
    assert spec["model"]["kwargs"]["base"]["eps"] == 1e-5 and spec == as_kubectl_reads(TYPED)


def test_a_key_that_is_set_twice_is_named(tmp_path):
    (file := tmp_path / "p.yaml").write_text(f"{HEAD}spec:\n  gpus: 0\n  gpus: 1\n")
    assert "line 6 sets gpus a second time" in submitted(file, expect=2).stderr


@pytest.mark.parametrize("as_list", [False, True])
def test_objects_beside_the_profile_are_named_and_left_alone(tmp_path, as_list):
    objects = [{"kind": "PersistentVolumeClaim"}, manifest(script={"command": ["python", "train.py"]})]
    (file := tmp_path / "p.yaml").write_text(yaml.safe_dump_all([{"items": objects}] if as_list else objects))
    done = submitted(file)
    assert json.loads(done.stdout) == objects[1] and "PersistentVolumeClaim with kubectl apply" in done.stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (HEAD.replace("ModelProfile", "Modelprofile"), "kind is Modelprofile, and must be ModelProfile"),
        ("apiVersion: v1\nkind: ModelProfiles", "kind is ModelProfiles"),
        (HEAD.replace("kind", "Kind"), "kind is missing"),
        ("apiVersion: batch/v1\nkind: Job", "only Job"),
        (HEAD + "spec: &loop [*loop]", "line 4 has an alias of something that it is itself a part of"),
        (
            HEAD + "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
            "its aliases repeat over 1,000,000 characters",
        ),
        (
            HEAD + "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(12)),
            "its aliases repeat over 1,000,000 characters",
        ),
    ],
)
def test_a_manifest_that_cannot_be_used_is_refused_with_its_cause(tmp_path, content, words):
    (file := tmp_path / "p.yaml").write_text(content)
    assert words in submitted(file, expect=2).stderr
