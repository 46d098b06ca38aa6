"""Folders as people have them. In each, rank 1 is the straggler."""

import gzip
import json

import pytest

from modelprofile.report.sources import load_report
from tests.reports import ids
from tests.trace_builder import TraceBuilder, rank_of, steps_of, training_step


def save_ranks(folder, name="rank{}.json", **header):
    return [rank_of(rank, 2, slow_rank=1, **header).save(folder / name.format(rank)) for rank in range(2)]


def save_merged(folder, process="[TP{rank:02}] {pid}"):
    merged = TraceBuilder(gpus=2, rank=0, world_size=2)
    for rank in range(2):
        for event in rank_of(rank, 2, slow_rank=1).events:
            merged.events.append(event | {"pid": process.format(rank=rank, pid=event["pid"] or rank)})
    merged.save(folder / "merged.trace.json.gz")


def folder_for_each_cycle(folder):
    for cycle in (10, 20):
        save_ranks(folder / f"iteration_{cycle}", later=cycle * 1e6)


def name_for_each_cycle(folder):
    for cycle in (10, 20):
        save_ranks(folder, f"worker{{}}_step_{cycle}.json.gz", later=cycle * 1e6)


def frontend_beside(folder):
    save_ranks(folder)
    frontend = TraceBuilder(gpus=0, pid=9)
    with frontend.span("server.py(1): serve", "python_function"), frontend.span("aten::empty"):
        frontend.spend(40_000)
    frontend.save(folder / "frontend.pt.trace.json")
    TraceBuilder().save(folder / "idle.pt.trace.json")


def other_files_beside(folder):
    save_ranks(folder)
    (folder / "memory_timeline.json.gz").write_bytes(gzip.compress(json.dumps([[1, 2], [[0, 5]]]).encode()))
    (folder / "config.json.gz").write_bytes(gzip.compress(b'{"layers": 2}'))


LAYOUTS = {
    "a folder for each cycle": (folder_for_each_cycle, 8),
    "a name for each cycle": (name_for_each_cycle, 8),
    "a frontend": (frontend_beside, 4),
    "other files": (other_files_beside, 4),
    "merged": (save_merged, 4),
    "merged with plain ids": (lambda folder: save_merged(folder, "{pid}"), 4),
    "merged and separate": (lambda folder: (save_merged(folder), save_ranks(folder)), 4),
    "packed and plain copies": (lambda folder: (save_ranks(folder), save_ranks(folder, "rank{}.json.gz")), 4),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_rank_counts_once(tmp_path, layout):
    save, steps = LAYOUTS[layout]
    save(tmp_path)
    report = load_report(str(tmp_path))
    assert [(worker.rank, len(worker.steps)) for worker in report.workers] == [(0, steps), (1, steps)]
    assert [(finding.id, finding.ranks) for finding in report.findings] == [("Straggler", [1])]


def test_what_is_left_out_is_named(tmp_path):
    frontend_beside(tmp_path)
    save_ranks(tmp_path, "rank{}.json.gz")
    notes = " ".join(load_report(str(tmp_path)).notes)
    assert all(word in notes for word in ("frontend", "rank0.json.gz", "1 trace in which nothing"))


def test_two_recordings_of_one_stem_are_both_kept(tmp_path):
    steps_of(training_step, count=2).save(tmp_path / "trace.json")
    steps_of(training_step, count=3).save(tmp_path / "trace.json.gz")
    workers = load_report(str(tmp_path)).workers
    assert [(worker.name, len(worker.steps)) for worker in workers] == [("trace", 2), ("trace~2", 3)]


def test_ranks_of_two_runs_are_compared_within_their_own(tmp_path):
    save_ranks(tmp_path / "monday")
    save_ranks(tmp_path / "tuesday", pid=77, later=1e9)
    report = load_report(str(tmp_path))
    assert (len(report.workers), ids(report)) == (4, ["Straggler"]) and "2 separate runs" in report.notes[0]


def test_workers_in_containers_with_one_process_id_are_no_cycles(tmp_path):
    for rank in range(2):
        steps_of(training_step, later=(1 - rank) * 1e6).save(tmp_path / f"rank{rank}.1.pt.trace.json")
    assert [(worker.name, worker.rank) for worker in load_report(str(tmp_path)).workers] == [("rank0", 0), ("rank1", 1)]
