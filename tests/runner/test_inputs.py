"""Inputs and placement, in this process. The meta device stands for a GPU: it refuses tensors left on the CPU."""

import pytest
import torch
from torch.jit._serialization import load
from torch.jit._trace import trace
from torch.utils._pytree import tree_leaves, tree_map

from profiler_runner.recorder.contract import Input, Model
from profiler_runner.recorder.model.arguments import described_arguments
from profiler_runner.recorder.model.inputs import Inputs
from profiler_runner.recorder.model.saved import load_saved
from profiler_runner.recorder.model.workload import Workload
from profiler_runner.recorder.tuning.candidates import Subject, applicable_changes
from tests.workloads.models import MakesPositions

META = torch.device("meta")


def detector(images, targets=None):
    pass


def inputs_of(*described, batch_size=None):
    return Inputs(described_arguments(list(described), detector), batch_size, META)


def shapes(inputs, batch_size=None):
    values = inputs.make(batch_size)
    assert all(leaf.is_meta for leaf in tree_leaves(values))
    return tree_map(lambda tensor: "x".join(map(str, tensor.shape)), values)


def test_a_list_has_an_entry_for_each_sample_and_can_hold_dictionaries():
    inputs = inputs_of(
        Input(part_of="images", shape=[3, 8, 8]),
        Input(part_of="images", shape=[3, 9, 9]),
        Input("boxes", "targets.0", shape=[2, 4]),
        Input("boxes", "targets.1", shape=[5, 4]),
    )
    assert inputs.batch_size == 2 and all(argument.by_name for argument in inputs.arguments)
    assert shapes(inputs, 3) == [["3x8x8", "3x9x9", "3x8x8"], [{"boxes": "2x4"}, {"boxes": "5x4"}, {"boxes": "2x4"}]]


def test_a_list_whose_shapes_mark_the_batch_keeps_its_length():
    inputs = inputs_of(Input(part_of="levels", shape=[-1, 8]), Input(part_of="levels", shape=[-1, 4]), batch_size=5)
    assert shapes(inputs) == [["5x8", "5x4"]]


def test_a_file_gives_its_whole_dictionary(tmp_path):
    torch.save({"user": torch.zeros(3), "dense": torch.zeros(3, 8)}, tmp_path / "batch.pt")
    inputs = inputs_of(Input(file=str(tmp_path / "batch.pt")))
    assert inputs.batch_size == 3 and shapes(inputs, 4) == [{"user": "4", "dense": "4x8"}]


@pytest.mark.parametrize(("names", "words"), [(["a", "a"], "given a twice"), (["a", None], "name all parts of batch")])
def test_parts_that_contradict_each_other_are_refused(names, words):
    with pytest.raises(ValueError, match=words):
        inputs_of(*(Input(name, "batch", shape=[1]) for name in names))


def test_torchscript_that_was_traced_on_a_cpu_runs_elsewhere(tmp_path):
    trace(MakesPositions(), torch.randn(4, 16)).save(tmp_path / "net.pt")
    values = torch.empty(4, 16, device=META)
    with pytest.raises(RuntimeError, match="device"):
        load(tmp_path / "net.pt", map_location=META)(values)
    assert load_saved(str(tmp_path / "net.pt"), META)[0](values).is_meta


@pytest.mark.parametrize(("capability", "is_tried"), [((7, 5), True), ((8, 0), False)])
def test_bfloat16_weights_are_tried_in_float16_before_ampere(monkeypatch, capability, is_tried):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    workload = Workload(torch.nn.Linear(4, 4).bfloat16(), inputs_of(), torch.device("cuda"), Model())
    assert ("float16" in [change.name for change in applicable_changes(Subject(workload))]) == is_tried
