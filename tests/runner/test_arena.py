import json

import pytest

from modelprofile.api.run import RunError
from profiler_runner.arena import read_config
from tests.commands import ROOT

CONFIG = (ROOT / "examples/resnet18/config.json").read_text()


def read(folder, content):
    (folder / "config.json").write_bytes(content)
    return read_config(folder / "config.json", None)


@pytest.mark.parametrize(
    "content",
    [
        CONFIG.encode("utf-8-sig"),
        CONFIG.encode("utf-16"),
        CONFIG.replace("\n", "\r\n").encode(),
        CONFIG.replace("float32", "FP32").encode(),
        CONFIG.replace("float32", "float").encode(),
        CONFIG.replace("torchscript", "TorchScript").encode(),
    ],
)
def test_spellings_of_one_config_agree(tmp_path, content):
    model = read(tmp_path, content)
    assert model == read(tmp_path, CONFIG.encode())
    assert (model.path, model.inputs[0].dtype) == ("/data/models/resnet18/resnet18.pt", "float32")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model_platform": "tensorflow"}, "not tensorflow"),
        ({"inputs": [{"data_type": "string", "shape": [1]}]}, r"inputs\[0\].data_type"),
        ({"inputs": [{"data_type": "float", "shape": [-2, 3]}]}, r"inputs\[0\].shape\[0\]"),
    ],
)
def test_a_bad_config_names_its_field(tmp_path, change, words):
    with pytest.raises(RunError, match=words):
        read(tmp_path, json.dumps(json.loads(CONFIG) | change).encode())
