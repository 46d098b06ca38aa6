from modelprofile.analysis import tracks
from tests.reports import by_name, report_of, worker_of
from tests.trace_builder import TENSOR_GEMM, steps_of, training_step


def test_events_have_their_names_times_and_launchers(tmp_path):
    worker = worker_of(steps_of(training_step), tmp_path)
    gpu, idle, thread = worker.tracks
    name, _, duration, launcher = gpu.events[0]
    assert (gpu.names[name], duration, gpu.names[launcher]) == (TENSOR_GEMM, 6000, "aten::mm")
    assert len(gpu.events) == gpu.count == 4 * 4
    waits = [duration for name, _, duration, _ in idle.events if idle.names[name] == "Data loader"]
    assert sum(waits) == worker.breakdown.data_loader_us
    assert {"aten::relu", "cudaStreamSynchronize"} < set(thread.names)


def test_ranks_share_the_reports_events_and_keep_their_longest(tmp_path, monkeypatch):
    monkeypatch.setattr(tracks, "MOST_EVENTS_A_REPORT", 24)
    files = [steps_of(training_step, rank=rank, world_size=2).save(tmp_path / f"{rank}.json") for rank in range(2)]
    workers = report_of(*files).workers
    assert [len(track.events) for worker in workers for track in worker.tracks] == [4] * 6
    gpu = by_name(workers[1].tracks)["GPU 0"]
    assert (gpu.names, gpu.count) == ([TENSOR_GEMM, "aten::mm"], 16)
