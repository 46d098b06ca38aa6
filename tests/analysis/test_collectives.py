import pytest

from tests.reports import report_of, worker_of
from tests.trace_builder import rank_of, steps_of


def test_waiting_is_told_from_transfer_when_all_ranks_are_there(tmp_path):
    files = [rank_of(rank, 4, slow_rank=2).save(tmp_path / f"{rank}.json") for rank in range(4)]
    rows = [worker.collectives[0] for worker in report_of(*files).workers]
    assert [(row.transfer_us, row.wait_us) for row in rows] == [(800, 0 if rank == 2 else 12000) for rank in range(4)]
    assert (rows[0].name, rows[0].calls, rows[0].bytes) == ("all_reduce", 4, 4000)
    assert rows[0].bus_gb_per_second == pytest.approx(4000 * 2 * 3 / 4 / 200e-6 / 1e9)
    assert report_of(*files[:3]).workers[0].collectives[0].wait_us is None


@pytest.mark.parametrize(
    ("name", "elements", "factor"),
    [
        ("allreduce", (8e6, 8e6), 14 / 8),
        ("_allgather_base", (1e6, 8e6), 7 / 8),
        ("_reduce_scatter_base", (8e6, 1e6), 7 / 8),
        ("broadcast", (8e6, 8e6), 1),
    ],
)
def test_bus_bandwidth_goes_by_the_kernels_own_group(tmp_path, name, elements, factor):
    said = {"Collective name": name, "Group size": 8, "dtype": "BFloat16", "Process Group Ranks": "[0, 1, ...]"}
    said |= dict(zip(("In msg nelems", "Out msg nelems"), map(int, elements), strict=True))
    trace = steps_of(lambda trace: trace.all_reduce(100, **said), rank=0, world_size=64)
    (row,) = worker_of(trace, tmp_path).collectives
    assert (row.bytes, row.group_size, row.bus_gb_per_second) == (16e6, 8, pytest.approx(160 * factor))
