"""With real pods: whether a language model's server loses a request while it is traced."""

import json
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from statistics import median
from urllib.request import Request, urlopen

from huggingface_hub import snapshot_download

from hack.cluster import images
from hack.cluster.kubectl import wait_for
from tests.pods.conftest import PodNamespace, forwarded
from tests.traceable import TRACEABLE, pod, restarts, template

from .cluster import in_pod_namespace
from .results import show

_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_IMAGE = "localhost/transformers-serve:dev"
_DOCKERFILE = f"""FROM {images.RUNNER}
USER 0
ARG PIP_INDEX_URL
ARG PIP_CERT
RUN pip install "transformers[serving]"
COPY model /model
ENV HF_HUB_OFFLINE=1 HF_HUB_DISABLE_TELEMETRY=1 HOME=/tmp OMP_NUM_THREADS=1
"""
_CLIENTS, _TRACES, _UNTRACED_SECONDS = 2, 3, 20


def _start_server(here: PodNamespace) -> None:
    with tempfile.TemporaryDirectory() as context:
        snapshot_download(_MODEL, local_dir=Path(context, "model"), allow_patterns=["*.json", "*.safetensors", "*.txt"])
        Path(context, "Dockerfile").write_text(_DOCKERFILE)
        images.build_from(Path(context), f"--tag={_IMAGE}")
    images.load(_IMAGE, here.cluster.state)
    command = ("transformers", "serve", "/model", "--host=0.0.0.0", "--dtype=float32")
    content = template(
        {"app": "server"} | TRACEABLE, *command, image=_IMAGE, readinessProbe={"tcpSocket": {"port": 8000}}
    )
    here.kubectl.apply(pod("server", content))
    here.kubectl("expose", "pod/server", "--port=8000")
    here.kubectl("wait", "--for=condition=Ready", "pod/server", "--timeout=180s")


def _ask(address: str) -> float | None:
    """The seconds until it answered, if it did."""
    body = {"model": "/model", "messages": [{"role": "user", "content": "Describe a river."}], "max_tokens": 8}
    request = Request(
        f"http://{address}/v1/chat/completions", json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    began = time.monotonic()
    try:
        with urlopen(request, timeout=30) as response:
            text = json.load(response)["choices"][0]["message"]["content"]
    except (OSError, HTTPException):
        return None
    return time.monotonic() - began if text else None


@contextmanager
def _under_load(address: str) -> Iterator[list[float | None]]:
    answers, enough = list[float | None](), threading.Event()

    def keep_asking() -> None:
        while not enough.is_set():
            answers.append(_ask(address))

    with ThreadPoolExecutor(_CLIENTS) as pool:
        clients = [pool.submit(keep_asking) for _ in range(_CLIENTS)]
        try:
            yield answers
        finally:
            enough.set()
        for client in clients:
            client.result()


def measure(here: PodNamespace) -> None:
    _start_server(here)
    with forwarded(here.kubectl, "server", 8000) as address:
        wait_for(lambda: _ask(address), "the first answer")
        with _under_load(address) as untraced:
            time.sleep(_UNTRACED_SECONDS)
        with _under_load(address) as traced:
            for number in range(_TRACES):
                here.apply(f"p{number}", target={"pod": "server"})
                print(here.succeeded(f"p{number}")["message"])
    show(f"Requests that failed, of {len(traced)} during {_TRACES} runs", traced.count(None), at_most=0)
    show("Restarts of the server's containers", restarts(here.kubectl.get("pod", "server")), at_most=0)
    for when, answers in (("before", untraced), ("during", traced)):
        seconds = list(filter(None, answers))
        show(f"A request's median time {when} the runs", median(seconds), "s")
        show(f"The slowest request {when} the runs", max(seconds), "s")


def main() -> None:
    in_pod_namespace(measure)
