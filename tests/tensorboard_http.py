"""A real TensorBoard, asked through its HTTP API."""

import json
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from urllib.parse import urlencode

from hack.cluster.control_plane import free_port
from hack.cluster.kubectl import wait_for

STOCK = ("-m", "tensorboard.main", "--load_fast=false")
OURS = ("-m", "modelprofile.report.tensorboard_server")


class TensorBoard:
    def __init__(self, address):
        self.url = f"http://{address}"

    def read(self, path, **query):
        with urllib.request.urlopen(f"{self.url}/data/{path}?{urlencode(query)}", timeout=30) as response:
            return response.read()

    def get(self, path, **query):
        return json.loads(self.read(path, **query))

    def profiler(self, route, **query):
        return self.get(f"plugin/pytorch_profiler/{route}", span="default", **query)

    def runs(self, count):
        def loaded():
            answer = self.profiler("runs")
            return len(answer["runs"]) == count and not answer["loading"] and answer["runs"]

        return wait_for(loaded, f"{count} runs in TensorBoard")

    def operators(self, run, worker):
        table = self.profiler("operation/table", run=run, worker=worker, group_by="Operation")
        return {row["name"]: row for row in table["data"]}

    def mean_step(self, run, worker):
        """The number of steps, and microseconds by category."""
        overview = self.profiler("overview", run=run, worker=worker)
        return len(overview["steps"]["rows"]), {
            part["name"]: part["value"] for part in overview["performance"][0]["children"]
        }


@contextmanager
def serving(program, logdir, *flags, env=None):
    port = free_port()
    command = [sys.executable, *program, f"--logdir={logdir}", f"--port={port}", "--host=127.0.0.1", *flags]
    with subprocess.Popen(command, env=env) as process:
        try:
            yield TensorBoard(f"127.0.0.1:{port}")
        finally:
            process.terminate()
