"""The sampler and its findings, with a stand-in for the GPU and its driver."""

import csv
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pynvml
import pytest

from profiler_runner.recorder import gpus as nvml
from profiler_runner.recorder.benchmark import Timings
from profiler_runner.recorder.contract import HardwareSamples
from tests.commands import only_run
from tests.reports import ids
from tests.trace_builder import steps_of

HOST_PID, NEIGHBOUR = 4_190_001, 4_190_002
TRACE_START = 1_700_000_000 + 5e6
BENCHMARK_START = TRACE_START - 3.5


class Driver:
    """Answers as nvidia-ml-py does, raising for whatever it was not given."""

    NVMLError, nvmlMemory_v2 = pynvml.NVMLError, pynvml.nvmlMemory_v2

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
        getattr(pynvml, name)

        def ask(*_):
            if (what := name.removeprefix("nvmlDeviceGet")) not in self.answers:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
            return self.answers[what]

        return ask

    def run(self, uses, listed):
        """`uses` has each PID's share. In a pod, a recent driver lists other PIDs than those."""
        self.answers["ComputeRunningProcesses"] = [SimpleNamespace(pid=pid, usedGpuMemory=1 << 30) for pid in listed]
        self.answers["ProcessUtilization"] = [
            pynvml.c_nvmlProcessUtilizationSample_t(pid=pid, timeStamp=1, smUtil=share, encUtil=1)
            for pid, share in uses.items()
        ]


def busy(clock=2000, reasons=0, limit=300):
    return Driver(
        UtilizationRates=SimpleNamespace(gpu=100),
        ClockInfo=clock,
        CurrentClocksThrottleReasons=reasons,
        PowerUsage=300_000,
        EnforcedPowerLimit=1000 * limit,
        PowerManagementDefaultLimit=300_000,
    )


@pytest.fixture
def report_with(publish_trace):
    def report_with(driver, before=None, during=None, pod_pid=None):
        driver.run(before or {}, () if pod_pid else before or ())
        gpus = nvml.open_gpus(driver)
        driver.run(during or {}, [pod_pid] if pod_pid else during or ())
        sampled = [
            replace(gpu.description, samples=[replace(gpu.sample(), time=BENCHMARK_START + n / 5) for n in range(22)])
            for gpu in gpus
        ]
        return publish_trace(
            steps_of(lambda trace: trace.compute(200_000)).text(),
            HardwareSamples(sampled, []),
            gpu_ids=["ours"],
            benchmark=Timings([0.2] * 15, 3, BENCHMARK_START + 3).describe(1, 0),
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
    assert [gpu.description.index for gpu in nvml.open_gpus(driver)] == [1]


@pytest.mark.parametrize("answers", [{"MigMode": [1, 1]}, {"UUID": "GPU-someone-elses"}])
def test_a_mig_slice_and_other_peoples_gpus_give_no_figures(report_with, answers):
    assert report_with(Driver(PowerUsage=300_000, **answers)).hardware is None


@pytest.mark.parametrize(
    ("clock", "reasons", "limit", "expected"),
    [
        (1200, 0x20, 300, ["GpuThrottled"]),
        (1200, 0x04, 200, ["GpuThrottled"]),
        (1200, 0x04, 300, []),
        (1950, 0x04, 200, []),
        (1200, 0x01, 200, []),
    ],
    ids=["hot", "limit lowered", "at rated power", "limit costs little", "idle"],
)
def test_throttling_needs_a_cause_and_a_cost(report_with, clock, reasons, limit, expected):
    assert ids(report_with(busy(clock, reasons, limit))) == expected


def test_a_call_that_the_library_has_dropped_is_only_a_gap(monkeypatch):
    monkeypatch.delattr(pynvml, "nvmlDeviceGetCurrentClocksThrottleReasons")
    sample = nvml.open_gpus(busy())[0].sample()
    assert (sample.throttle_reasons, sample.power_watts) == (None, 300)


@pytest.fixture
def workload_pid():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        yield process.pid


@pytest.mark.parametrize(
    ("before", "during", "expected"),
    [
        ({NEIGHBOUR: 40}, {NEIGHBOUR: 40, HOST_PID: 60}, ["GpuShared"]),
        ({NEIGHBOUR: 0}, {NEIGHBOUR: 0, HOST_PID: 100}, []),
        ({}, {NEIGHBOUR: 40, HOST_PID: 60}, []),
        ({}, {1: 100}, []),
    ],
    ids=["there first", "idle neighbour", "two host pids", "a pid that only looks known"],
)
def test_a_neighbour_is_reported_only_when_it_is_known_to_be_one(report_with, before, during, expected):
    assert ids(report_with(busy(), before, during)) == expected


def test_outside_a_pod_a_later_neighbour_is_known_by_its_pid(report_with, workload_pid):
    assert ids(report_with(busy(), during={workload_pid: 60, 1: 40})) == ["GpuShared"]


@pytest.mark.parametrize(
    ("before", "neighbour"), [({}, {}), ({}, {NEIGHBOUR: 40}), ({NEIGHBOUR: 70}, {NEIGHBOUR: 70})], ids=str
)
def test_in_a_pod_ours_is_listed_once_and_a_neighbour_is_found(report_with, workload_pid, before, neighbour):
    report = report_with(busy(), before, {HOST_PID: 60} | neighbour, pod_pid=workload_pid)
    uses = {use.pid: (use.owner, use.sm_percent) for use in report.hardware.gpus[0].processes}
    assert uses == {workload_pid: ("Ours", 60)} | {pid: ("Other", share) for pid, share in neighbour.items()}
    assert ids(report) == (["GpuShared"] if neighbour else [])
