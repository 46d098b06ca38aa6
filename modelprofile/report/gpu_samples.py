"""gpu-samples.csv: each of NVML's samples, with the step that was running."""

import csv
from pathlib import Path

from pydantic.alias_generators import to_camel

from ..api.hardware import Gpu, GpuSample
from ..api.report import GPU_SAMPLES_FILE


def write_gpu_samples(folder: Path, gpus: list[Gpu]) -> None:
    with (folder / GPU_SAMPLES_FILE).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["node", "gpu", *map(to_camel, GpuSample.model_fields)])
        writer.writeheader()
        for gpu in gpus:
            for sample in gpu.samples:
                uses = (
                    " ".join(f"{name}={value}" for name, value in use.to_dict().items()) for use in sample.processes
                )
                reasons = None if sample.throttle_reasons is None else " ".join(sample.throttle_reasons) or "None"
                lists = {"processes": "; ".join(uses), "throttleReasons": reasons}
                writer.writerow({"node": gpu.node, "gpu": gpu.index, **sample.to_dict(), **lists})
