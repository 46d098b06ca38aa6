"""Figures by step, as steps.csv and as TensorBoard scalars."""

import csv
from pathlib import Path

from pydantic.alias_generators import to_camel

from ..api.report import PART_LABELS, STEPS_FILE, Report
from .text import as_cell
from .unannounced import unannounced

_GPU_SCALARS = {
    "utilisation_percent": "GPU utilisation (%)",
    "memory_mi_b": "GPU memory (MiB)",
    "power_watts": "GPU power (W)",
    "sm_clock_mhz": "GPU clock (MHz)",
}


def write_steps_csv(folder: Path, report: Report) -> None:
    columns = ["worker", "rank", "step", "startUs", "durationUs", "elapsedUs", *map(to_camel, PART_LABELS), "phase"]
    with (folder / STEPS_FILE).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        for worker in report.workers:
            name = as_cell(worker.name)
            for step in worker.steps:
                writer.writerow({"worker": name, "rank": worker.rank, **step.to_dict(), **step.breakdown.to_dict()})


def write_scalars(folder: Path, report: Report) -> None:
    # Imported here because protobuf would slow every command's start.
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    now = report.created_at.timestamp()
    with unannounced(folder / f"events.out.tfevents.{now:.0f}.modelprofile").open("wb") as file:
        writer = RecordWriter(file)
        writer.write(Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
        for worker in report.shown_workers:
            for step in worker.steps:
                event = Event(wall_time=now + step.start_us / 1e6, step=step.step)
                for name, time in {"Step": step.elapsed_us, **step.breakdown.parts()}.items():
                    event.summary.value.add(tag=f"{name} (ms)/{worker.name}", simple_value=time / 1000)
                writer.write(event.SerializeToString())
        for gpu in report.hardware.gpus if report.hardware else ():
            for sample in (sample for sample in gpu.samples if sample.step is not None):
                event = Event(wall_time=sample.time, step=sample.step)
                for field, name in _GPU_SCALARS.items():
                    if (value := getattr(sample, field)) is not None:
                        tag = f"{name}/{sample.phase.lower()} steps, node {gpu.node} GPU {gpu.index}"
                        event.summary.value.add(tag=tag, simple_value=value)
                writer.write(event.SerializeToString())
