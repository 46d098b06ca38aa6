"""The sampler and its findings, with a stand-in for the GPU and its driver."""

import csv
import os
from types import SimpleNamespace

import pynvml
import pytest

from profiler_runner.recorder import hardware
from tests.commands import only_run
from tests.reports import benchmark_of, ids
from tests.trace_builder import steps_of

HOST_PID, NEIGHBOUR = 4_190_001, 4_190_002
TRACE_START = 1_700_000_000 + 5e6
BENCHMARK_START = TRACE_START - 3.5


class Driver:
    """Answers as nvidia-ml-py does, raising for whatever it was not given."""

    NVMLError = pynvml.NVMLError

    def __init__(self, **answers):
        self.answers = {
            "UUID": "GPU-ours",
            "Name": "Test GPU",
            "MaxClockInfo": 2000,
            "HandleByIndex": 0,
            "Count": 1,
        } | answers

    def nvmlInit(self):
        pass

    def __getattr__(self, name):
        assert callable(getattr(pynvml, name))

        def ask(*_):
            if (what := name.removeprefix("nvmlDeviceGet")) not in self.answers:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
            return self.answers[what]

        return ask

    def run(self, **sm_by_pid):
        uses = {int(pid): share for pid, share in sm_by_pid.items()}
        self.answers["ComputeRunningProcesses"] = [SimpleNamespace(pid=pid, usedGpuMemory=1 << 30) for pid in uses]
        self.answers["ProcessUtilization"] = [
            pynvml.c_nvmlProcessUtilizationSample_t(pid=pid, timeStamp=1, smUtil=share, encUtil=1)
            for pid, share in uses.items()
        ]


def busy(clock=2000, reasons=0):
    return Driver(
        UtilizationRates=SimpleNamespace(gpu=100),
        ClockInfo=clock,
        CurrentClocksThrottleReasons=reasons,
        PowerUsage=300_000,
    )


@pytest.fixture
def report_with(publish_trace):
    def report_with(driver, before=None, during=None, cpu=()):
        driver.run(**{str(pid): share for pid, share in (before or {}).items()})
        gpus = hardware.open_gpus(driver)
        driver.run(**{str(pid): share for pid, share in (during or {}).items()})
        sampled = [
            gpu.description | {"samples": [gpu.sample() | {"time": BENCHMARK_START + tick / 5} for tick in range(22)]}
            for gpu in gpus
        ]
        return publish_trace(
            steps_of(lambda trace: trace.compute(200_000)).text(),
            {"gpus": sampled, "cpu": list(cpu)},
            gpu_ids=["ours"],
            benchmark=benchmark_of(200).to_dict(),
            marks=[(BENCHMARK_START, 0), (BENCHMARK_START + 3, 15)],
        )

    return report_with


def test_samples_are_lined_up_with_steps(report_with, tmp_path):
    report = report_with(busy(), during={HOST_PID: 90})
    (gpu,) = report.hardware.gpus
    assert (ids(report), gpu.utilisation_percent, gpu.power_watts) == ([], 100, 300)
    assert [(use.owner, use.sm_percent, use.encoder_percent) for use in gpu.processes] == [("Unknown", 90, 1)]
    rows = list(csv.DictReader((only_run(tmp_path / "out") / "gpu-samples.csv").read_text().splitlines()))
    assert [(rows[at]["phase"], rows[at]["step"]) for at in (5, 16, 19)] == [
        ("Benchmark", "5"),
        ("Other", ""),
        ("Traced", "2"),
    ]


def test_what_nvml_does_not_give_is_absent(report_with):
    (gpu,) = report_with(Driver()).hardware.gpus
    assert not {"utilisationPercent", "powerWatts", "energyJoules", "throttledShare"} & gpu.to_dict().keys()


def test_a_gpu_that_we_may_not_open_does_not_hide_the_others():
    def open_gpu(index):
        if index == 0:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_PERMISSION)

    driver = Driver(Count=2)
    driver.nvmlDeviceGetHandleByIndex = open_gpu
    assert [gpu.description["index"] for gpu in hardware.open_gpus(driver)] == [1]


@pytest.mark.parametrize("answers", [{"MigMode": [1, 1]}, {"UUID": "GPU-someone-elses"}])
def test_a_mig_slice_and_other_peoples_gpus_give_no_figures(report_with, answers):
    assert report_with(Driver(PowerUsage=300_000, **answers)).hardware is None


@pytest.mark.parametrize(
    ("clock", "reasons", "expected"), [(1200, 0x20, ["GpuThrottled"]), (1950, 0x04, []), (1200, 0x01, [])]
)
def test_throttling_needs_a_cause_and_a_cost(report_with, clock, reasons, expected):
    assert ids(report_with(busy(clock, reasons))) == expected


@pytest.mark.parametrize(
    ("before", "during", "expected"),
    [
        ({NEIGHBOUR: 40}, {NEIGHBOUR: 40, HOST_PID: 60}, ["GpuShared"]),
        ({}, {os.getpid(): 60, 1: 40}, ["GpuShared"]),
        ({NEIGHBOUR: 0}, {NEIGHBOUR: 0, HOST_PID: 100}, []),
        ({}, {NEIGHBOUR: 40, HOST_PID: 60}, []),
        ({}, {1: 100}, []),
    ],
    ids=["there first", "same namespace", "idle neighbour", "two host pids", "a pid that only looks known"],
)
def test_a_neighbour_is_reported_only_when_it_is_known_to_be_one(report_with, before, during, expected):
    assert ids(report_with(busy(), before, during)) == expected
