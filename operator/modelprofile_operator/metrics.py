"""Prometheus metrics. Those about profiles are read from the store, so they go when a profile goes."""

import json
from collections import Counter as Tally
from collections.abc import Iterator
from datetime import datetime

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from modelprofile.api.status import Phase, Status

from .cluster.store import Store
from .queue import WorkQueue
from .records import Profile

# name: (field of the summary, factor to the base unit, help)
_RESULTS = {
    "latency_p50_seconds": ("latencyP50Ms", 1e-3, "Median latency of a profile's latest run."),
    "latency_p99_seconds": ("latencyP99Ms", 1e-3, "99th percentile of the same."),
    "throughput_samples_per_second": ("throughput", 1, "Throughput of a profile's latest run."),
    "gpu_busy_ratio": ("gpuBusyPercent", 1e-2, "Share of a step in which the GPU did any work."),
    "flops_utilisation_ratio": ("flopsUtilisationPercent", 1e-2, "Share of the device's peak FLOP/s that a step uses."),
    "step_floor_seconds": ("stepFloorMs", 1e-3, "Time of a step's modelled operators at the device's peaks."),
    "modelled_ratio": ("modelledPercent", 1e-2, "Share of compute time that the floor covers."),
    "tuning_speedup_ratio": ("speedup", 1, "Speedup of the best setting that tuning found."),
    "peak_memory_bytes": ("peakMemoryMiB", 2**20, "Peak memory of a profile's latest run."),
}
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Metrics(Collector):
    def __init__(self, store: Store, queue: WorkQueue) -> None:
        self._store = store
        self.registry = registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        self.reconcile_seconds = Histogram(
            "modelprofile_reconcile_seconds", "Time to reconcile a profile.", buckets=_BUCKETS, registry=registry
        )
        self.reconcile_errors = Counter("modelprofile_reconcile_errors", "Reconciles that failed.", registry=registry)
        self._gpu_seconds = Counter(
            "modelprofile_gpu_seconds", "GPU time of runs that have ended.", ["namespace"], registry=registry
        )
        Gauge("modelprofile_queue_depth", "Profiles waiting for a reconcile.", registry=registry).set_function(
            queue.__len__
        )

    def count_gpu_time(self, profile: Profile, old: Status, new: Status, now: datetime) -> None:
        """A run has ended when it finishes, and also when another takes its place."""
        replaced = old.job_name != new.job_name
        run = old if replaced else new
        if not old.finished and (replaced or new.finished) and run.start_time and run.run:
            seconds = ((run.completion_time or now) - run.start_time).total_seconds()
            self._gpu_seconds.labels(profile.namespace).inc(run.run.gpus * max(0, seconds))

    def collect(self) -> Iterator[GaugeMetricFamily]:
        results = {
            name: GaugeMetricFamily(f"modelprofile_{name}", purpose, labels=["namespace", "name"])
            for name, (_, _, purpose) in _RESULTS.items()
        }
        tally: Tally[tuple[str, str, str]] = Tally()
        for profile in self._store.profiles():
            status = json.loads(profile.status)
            tally[profile.namespace, status.get("phase", Phase.PENDING), status.get("reason", "")] += 1
            for name, (field, factor, _) in _RESULTS.items():
                if field in status.get("summary", ()):
                    results[name].add_metric([profile.namespace, profile.name], status["summary"][field] * factor)
        profiles = GaugeMetricFamily(
            "modelprofile_profiles", "Profiles by state.", labels=["namespace", "phase", "reason"]
        )
        for state, count in tally.items():
            profiles.add_metric(state, count)
        yield profiles
        yield from results.values()
