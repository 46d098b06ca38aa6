"""FLOPs and bytes of operators that really ran."""

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from examples.resnet18.resnet import resnet18
from tests.reports import by_name, record

STEPS = 3


@pytest.mark.parametrize(
    ("make", "shape", "backward"),
    [
        # torch's counter ignores groups in the backward pass.
        (lambda: nn.Conv2d(8, 16, 3, stride=2, padding=1, groups=2), (2, 8, 33, 33), False),
        (lambda: nn.Conv1d(8, 16, 5, dilation=2), (2, 8, 50), True),
        (lambda: nn.Conv3d(2, 4, 3, padding="same"), (1, 2, 6, 6, 6), True),
        (lambda: nn.ConvTranspose2d(8, 4, 3, 2), (2, 8, 9, 9), True),
        (lambda: lambda x: x @ x.mT, (4, 10, 64), True),
        (lambda: nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), (2, 16, 32), True),
        (resnet18, (2, 3, 32, 32), True),
    ],
    ids=["groups", "dilation", "3d", "transposed", "batched", "transformer", "resnet"],
)
def test_flops_match_torchs_counter(tmp_path, make, shape, backward):
    model, inputs = make(), torch.randn(shape, requires_grad=True)

    def step():
        return model(inputs).sum().backward() if backward else model(inputs)

    with FlopCounterMode(display=False) as counter:
        step()
    worker, _ = record(step, tmp_path / "trace.json")
    assert worker.roofline.matrix_flops == STEPS * counter.get_total_flops()
    assert sum(row.flops for row in worker.operators if row.tflops is not None) == worker.roofline.matrix_flops


@pytest.mark.parametrize("causal", [False, True])
def test_attention_counts_two_products_and_five_backward(tmp_path, causal):
    heads = torch.randn(2, 4, 64, 32, requires_grad=True)

    def step():
        functional.scaled_dot_product_attention(heads, heads, heads, is_causal=causal).sum().backward()

    rows = by_name(record(step, tmp_path / "trace.json")[0].operators)
    product = 2 * 2 * 4 * 64 * 64 * 32 / (2 if causal else 1)
    for suffix, products, tensors in (("", 2, 4), ("_backward", 5, 8)):
        row = rows[f"aten::_scaled_dot_product_flash_attention_for_cpu{suffix}"]
        assert (row.flops, row.bytes) == (STEPS * products * product, STEPS * tensors * heads.nbytes)


X, ROW, TABLE, IDS = torch.ones(64, 256), torch.ones(256), torch.ones(1000, 32), torch.arange(50)
HALF, IMAGE, RESULT = X.bfloat16(), torch.ones(2, 8, 16, 16), torch.empty(64, 256)
EXPANDED = ROW.expand(64, 256)
# The operator that has the time: a call of it, and the tensors that it reads.
CALLS = {
    "mul": (lambda: X * ROW, [X, ROW]),
    "add": (lambda: torch.add(X, EXPANDED, out=RESULT), [X, ROW]),
    "gt": (lambda: X > RESULT, [X, RESULT]),
    "clamp_min": (lambda: HALF.relu(), [HALF]),
    "copy_": (lambda: X.half(), [X]),
    "sum": (lambda: X.sum(1), [X]),
    "_softmax": (lambda: X.softmax(-1), [X]),
    "native_layer_norm": (lambda: functional.layer_norm(X, [256]), [X]),
    "avg_pool2d": (lambda: functional.avg_pool2d(IMAGE, 2), [IMAGE]),
    "index_select": (lambda: functional.embedding(IDS, TABLE), [TABLE[:50], IDS]),
    "cat": (lambda: torch.cat([HALF.neg(), HALF]), [HALF, HALF]),
    "addmm": (lambda: functional.linear(X, RESULT, ROW[:64]), [X, RESULT, ROW[:64]]),
}


@pytest.mark.parametrize("name", CALLS)
def test_bytes_are_each_input_and_the_output_once(tmp_path, name):
    call, read = CALLS[name]
    worker, _ = record(call, tmp_path / "trace.json")
    counted = {
        row.name: row.bytes for row in worker.operators if row.bytes and row.name not in ("aten::neg", "aten::fill_")
    }
    assert counted == {f"aten::{name}": STEPS * sum(tensor.nbytes for tensor in (*read, call()))}


def test_a_convolutions_work_is_on_the_operator_that_has_the_time(tmp_path):
    layer, images = nn.Conv2d(32, 32, 3), torch.randn(4, 32, 64, 64)
    worker, _ = record(lambda: layer(images), tmp_path / "trace.json")
    assert [row.name for row in worker.operators if row.flops] == [worker.operators[0].name]


def test_a_sparse_product_is_not_counted_as_a_dense_one(tmp_path):
    sparse = torch.eye(64).to_sparse()
    assert not any(row.tflops for row in record(lambda: sparse @ X, tmp_path / "trace.json")[0].operators)
