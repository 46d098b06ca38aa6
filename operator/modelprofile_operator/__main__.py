"""Starts the operator: kopf watches and answers the health probe, and the controller does the rest."""

import asyncio
import logging
import os
from typing import Any

import kopf
from prometheus_client import start_http_server

from . import kinds
from .cluster.client import Client, uses_kubeconfig
from .cluster.listing import still_ours, synchronise_all
from .cluster.store import Store
from .cluster.sweeper import Sweeper
from .config import Config
from .controller import Controller
from .kinds import Kind

_WORKERS = 8


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False  # Events are ours to post, after the status that they announce.
    settings.scanning.disabled = True  # It would need rights on CRDs and namespaces.
    settings.queueing.idle_timeout = 0.1  # kopf keeps a task and a whole object for each recent event.
    settings.watching.chunk_size = 250
    settings.watching.server_timeout = 600
    settings.networking.error_backoffs = [1] * 30  # So that work resumes within a second of the API server.
    return settings


def _watch(
    kind: Kind, store: Store, sweeper: Sweeper, registry: kopf.OperatorRegistry, settings: kopf.OperatorSettings
) -> None:
    resource = (kind.api_version, kind.plural)
    # These filter in the server; a handler's own filters would have every pod of the cluster sent here.
    if kind.label_selector:
        settings.watching.label_selectors[resource] = kind.label_selector
    if kind.field_selector:
        settings.watching.field_selectors[resource] = kind.field_selector

    # Only event handlers: kopf's other kinds write annotations or finalizers to the user's objects.
    @kopf.on.event(*resource, id=kind.plural, registry=registry)
    async def remember(event: Any, **_: Any) -> None:
        sweeper.notice(kind, event)
        if event["type"] == "DELETED":
            store.remove(kind, event["object"]["metadata"]["uid"])
        else:
            store.put(kind, event["object"])


async def run(config: Config) -> None:
    client = await Client.connect()
    controller = Controller(client, config)
    sweeper = Sweeper(client, controller.store)
    registry, settings = kopf.OperatorRegistry(), _settings()
    login = kopf.login_with_kubeconfig if uses_kubeconfig() else kopf.login_with_service_account
    kopf.on.login(registry=registry)(login)
    for kind in kinds.WATCHED:
        _watch(kind, controller.store, sweeper, registry, settings)
    try:
        namespaces = await still_ours(client, controller.store, config.namespaces)
        # Nothing is decided before everything is known. A kopf index would hold every whole object until then.
        await synchronise_all(client, controller.store, namespaces, fill=True)
        start_http_server(config.metrics_port, config.host, controller.metrics.registry)
        # If any task fails the process ends, and Kubernetes starts it again.
        async with asyncio.TaskGroup() as group:
            chores = [controller.events.post_for_ever(), sweeper.sweep_for_ever(namespaces)]
            tasks = [
                group.create_task(work) for work in (*chores, *(controller.work_for_ever() for _ in range(_WORKERS)))
            ]
            await kopf.operator(
                registry=registry,
                settings=settings,
                standalone=True,
                clusterwide=not namespaces,
                namespaces=namespaces,
                liveness_endpoint=f"http://{config.host}:{config.health_port}/healthz",
            )
            for task in tasks:
                task.cancel()
    finally:
        await client.close()


def main() -> None:
    kopf.configure(log_format=kopf.LogFormat.JSON)
    for chatty in ("kopf.objects", "aiohttp.access"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    try:
        asyncio.run(run(Config.from_environment(os.environ)))
    except Exception:
        logging.getLogger(__package__).exception("The operator cannot go on")
        raise SystemExit(1) from None


if __name__ == "__main__":
    main()
