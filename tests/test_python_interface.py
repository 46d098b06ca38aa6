"""`modelprofile.profile`, `.analyze` and `.compare`."""

import copy
import html
import subprocess
import sys

import pandas
import pytest
import torch
from jupyter_client.manager import run_kernel

import modelprofile


def network():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.BatchNorm1d(64), torch.nn.Dropout(), torch.nn.ReLU())


@pytest.mark.parametrize("mode", ["Inference", "Training"])
def test_the_callers_model_gradients_and_settings_stay_as_they_were(mode):
    model, values = network(), torch.randn(8, 64)
    model[2].eval()
    model(values).sum().backward()
    model.activation = pending = model(values).sum()
    before = copy.deepcopy((model.state_dict(), [each.grad for each in model.parameters()], values))
    random = torch.get_rng_state()

    result = modelprofile.profile(model, values, mode=mode, seconds=0.1)

    after = (model.state_dict(), [each.grad for each in model.parameters()], values)
    torch.testing.assert_close(after, before, rtol=0, atol=0)
    assert [each.training for each in model] == [True, True, False, True]
    assert torch.is_grad_enabled() and torch.equal(torch.get_rng_state(), random)
    pending.backward()  # It would refuse had a weight been touched.
    assert result.report.benchmark.batch_size == 8 and result.summary.peak_memory_mi_b is None
    assert ("aten::threshold_backward" in [row["name"] for row in result.rows()]) == (mode == "Training")


@pytest.mark.parametrize("tie", ["compile", "forward"])
def test_a_model_that_a_copy_would_not_match_is_refused(tie):
    model = network()
    if tie == "compile":
        model[0].compile(backend="eager")
    else:
        forward = model[0].forward
        model[0].forward = lambda values: forward(values)
    with pytest.raises(modelprofile.ModelProfileError, match=r"0 was compiled in place .* give a function"):
        modelprofile.profile(model, torch.ones(2, 64))
    assert modelprofile.profile(torch.compile(network(), backend="eager"), torch.ones(2, 64), seconds=0.1).rows()


def test_a_function_may_call_backward():
    model = network()
    result = modelprofile.profile(lambda values: model(values).sum().backward(), torch.ones(2, 64), seconds=0.1)
    assert "aten::threshold_backward" in [row["name"] for row in result.rows()]


def test_torchs_newer_switch_for_tf32_is_kept_and_nothing_is_logged():
    program = """
import modelprofile, torch
torch.backends.cuda.matmul.fp32_precision = "tf32"
assert modelprofile.profile(torch.nn.Linear(8, 8), torch.ones(2, 8), seconds=0.1).report.environment.peaks
print(torch.backends.cuda.matmul.fp32_precision)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True, stderr=subprocess.STDOUT) == "tf32\n"


def test_a_failure_keeps_its_cause_and_the_settings():
    with torch.no_grad():
        with pytest.raises(modelprofile.ModelProfileError, match="rejected its inputs") as raised:
            modelprofile.profile(network(), torch.ones(2, 3), mode="Training")
        assert isinstance(raised.value.__cause__, RuntimeError) and not torch.is_grad_enabled()


def test_a_torch_profile_and_a_stored_run_are_compared_and_give_rows(tmp_path):
    def attend(query, *, scale):
        return (query @ query.T * scale).softmax(-1)

    stored = modelprofile.profile(attend, torch.ones(32, 16), scale=2, seconds=0.1, output=tmp_path)
    with torch.profiler.profile(record_shapes=True) as traced:
        attend(torch.ones(32, 16), scale=2).sort()
    assert modelprofile.analyze(stored.folder).report.benchmark == stored.report.benchmark
    operators = pandas.DataFrame(modelprofile.analyze(traced).rows()).set_index("name")
    assert operators.loc["aten::mm", "flops"] == 2 * 32 * 16 * 32
    assert len(pandas.DataFrame(stored.rows("steps")).compute_us) == 5

    comparison = modelprofile.compare(stored, traced)
    added = next(row for row in comparison.rows("operators") if row["name"] == "aten::sort")
    assert added["before_us"] == 0 < added["after_us"]
    assert len(modelprofile.compare(stored, stored, stored.folder).rows()) == 3
    with pytest.raises(modelprofile.ModelProfileError, match="absent"):
        modelprofile.analyze(tmp_path / "absent.json")


def test_importing_the_package_loads_nothing_heavy():
    program = (
        "import sys, modelprofile; assert 'pydantic' not in sys.modules; modelprofile.analyze; print(*sys.modules)"
    )
    assert "torch" not in subprocess.check_output([sys.executable, "-c", program], text=True).split()


def test_results_draw_themselves_in_a_jupyter_kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    cells = (
        "import modelprofile, torch\nclass Mine(torch.nn.Linear): pass",
        "result = modelprofile.profile(Mine(8, 8), torch.ones(2, 8), seconds=0.1)\nresult",
        "modelprofile.compare(result, result)",
    )
    messages = []
    with run_kernel(startup_timeout=120) as kernel:
        for cell in cells:
            reply = kernel.execute_interactive(cell, output_hook=messages.append, timeout=120)
            assert reply["content"]["status"] == "ok", reply["content"]
    assert not [each for each in messages if each["msg_type"] in ("stream", "display_data")]
    run, comparison = (each["content"]["data"] for each in messages if each["msg_type"] == "execute_result")
    assert "Latency" in run["text/plain"] and "Throughput" in comparison["text/plain"]
    assert all(each["text/html"].startswith("<iframe") for each in (run, comparison))
    assert "aten::addmm" in html.unescape(run["text/html"])
