import json
import shlex

import yaml

from tests.commands import QUICK, factory, manifest, modelprofile, only_run


def test_a_regression_exits_3_keeps_its_results_and_names_a_command_that_works(tmp_path):
    def profile(name, seconds, *flags, expect=0, inputs=({"shape": [4, 16]},)):
        spec = {
            "model": factory("sleeping", inputs, seconds=seconds),
            "gpus": 0,
            "tuning": {"pricePerHour": 1},
            **QUICK,
        }
        (tmp_path / "p.yaml").write_text(yaml.safe_dump(manifest(**spec)))
        return modelprofile("run", tmp_path / "p.yaml", "--output", tmp_path / name, *flags, expect=expect).stderr

    profile("old", 0.02)
    assert "WithinBudget" in profile("quicker", 0.005, "--baseline", tmp_path / "old")
    command = profile("slower", 0.05, "--baseline", tmp_path / "old", expect=3).rpartition("grew: ")[2]
    assert (
        str(only_run(tmp_path / "slower")) in command
        and "Untraced p50" in modelprofile(*shlex.split(command)[1:]).stdout
    )
    assert "other inputs" in profile(
        "other", 0.005, "--baseline", tmp_path / "old", expect=2, inputs=[{"shape": [2, 16]}]
    )
    assert "does not exist" in profile("none", 0.005, "--baseline", tmp_path / "absent", expect=2)

    ranking = json.loads(modelprofile("compare", "slower", "quicker", "old", "--json", cwd=tmp_path).stdout)
    assert (ranking["rankedBy"], [run["name"] for run in ranking["runs"]]) == (
        "cost of a million samples",
        ["quicker", "old", "slower"],
    )
    assert "Cost/million" in modelprofile("compare", "slower", "old", "--rank", cwd=tmp_path).stdout
