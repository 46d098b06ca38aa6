"""A real Prometheus scrapes the operator, and runs the chart's alert rules and the dashboard's queries."""

import json
import subprocess
import urllib.request
from urllib.parse import urlencode

import pytest
import yaml

from hack.cluster.cluster import SYSTEM_NAMESPACE
from hack.cluster.control_plane import free_port
from hack.cluster.kubectl import wait_for
from hack.tools import CHART
from tests.pods.conftest import forwarded


@pytest.fixture
def shipped(cluster):
    values = {
        "image": "a",
        "runnerImage": "b",
        "monitoring": {"serviceMonitor": True, "alerts": True, "dashboard": True},
    }
    rendered = cluster.kubectl.helm("template", "modelprofile", str(CHART), values=values)
    return {each["kind"]: each for each in yaml.safe_load_all(rendered) if each}


@pytest.fixture
def prometheus(cluster, shipped, tmp_path):
    monitor, system = shipped["ServiceMonitor"]["spec"], cluster.kubectl.within(SYSTEM_NAMESPACE)
    selector = ",".join(f"{key}={value}" for key, value in monitor["selector"]["matchLabels"].items())
    (service,) = system.get("services", f"--selector={selector}")["items"]
    port = free_port()

    def ask(route, **query):
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/api/v1/{route}?{urlencode(query)}") as response:
            return json.load(response)["data"]

    with forwarded(system, service["metadata"]["name"], monitor["endpoints"][0]["port"]) as target:
        (tmp_path / "rules.yaml").write_text(yaml.safe_dump(shipped["PrometheusRule"]["spec"]))
        settings = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [{"job_name": "operator", "static_configs": [{"targets": [target]}]}],
        }
        (tmp_path / "prometheus.yaml").write_text(yaml.safe_dump(settings))
        flags = ["--config.file=prometheus.yaml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"]
        with subprocess.Popen(["prometheus", *flags], cwd=tmp_path) as process:
            yield ask
            process.kill()


def test_metrics_alerts_and_dashboard(here, prometheus, shipped):
    def values(query):
        return [float(series["value"][1]) for series in prometheus("query", query=query)["result"]]

    # Given, since this model may beat the peaks that a busy node measures, and then has no utilisation.
    here.run("done", "spinning", peaks={"float32Tflops": 2})
    here.run("gpu", gpus=2)
    here.run("stuck", gpus=64)
    summary, own = here.succeeded("done")["summary"], f'{{namespace="{here.name}"}}'
    used = here.finished("gpu")
    assert wait_for(lambda: values(f"modelprofile_latency_p50_seconds{own}"), "a result") == [
        pytest.approx(summary["latencyP50Ms"] / 1000)
    ]
    utilisation = values(f'modelprofile_flops_utilisation_ratio{{namespace="{here.name}",name="done"}}')
    assert utilisation == [pytest.approx(summary["flopsUtilisationPercent"] / 100)]
    assert wait_for(lambda: values(f"modelprofile_gpu_seconds_total{own}"), "GPU time") == [
        2 * int(used["duration"].rstrip("s"))
    ]

    def alerts():
        return {(each["labels"]["alertname"], each["labels"].get("reason")) for each in prometheus("alerts")["alerts"]}

    wait_for(lambda: alerts() == {("ModelProfileStuckPending", "Unschedulable")}, alerts)
    assert {rule["health"] for group in prometheus("rules")["groups"] for rule in group["rules"]} == {"ok"}
    for panel in json.loads(shipped["ConfigMap"]["data"]["modelprofile.json"])["panels"]:
        for query in (target["expr"] for target in panel["targets"]):
            # Nothing here has a GPU's busy share; another gauge stands in, so that the query's form is still run.
            wait_for(lambda query=query: values(query.replace("gpu_busy_ratio", "peak_memory_bytes")), query)
    here.clear()
    wait_for(
        lambda: not values(f'{{__name__=~"modelprofile_(profiles|latency.*)",namespace="{here.name}"}}'),
        "the series to go",
    )
