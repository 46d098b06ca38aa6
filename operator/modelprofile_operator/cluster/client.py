"""JSON calls to the API server. The typed clients would cost 35 MiB and much of the time of each write."""

import json
import os
from collections.abc import AsyncIterator
from typing import Any, Self
from urllib.parse import urlencode

from kubernetes.aio import client, config

from modelprofile.api.children import MANAGER

from ..kinds import JOB, Body, Kind
from ..records import Object

_TIMEOUT_SECONDS = 30
_PAGE = 250
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class ApiError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code, self.message = code, message


def uses_kubeconfig() -> bool:
    """Only when told to: an operator started by mistake must not act on the user's current cluster."""
    return "KUBECONFIG" in os.environ


class Client:
    def __init__(self, api: Any) -> None:
        self._api = api

    @classmethod
    async def connect(cls) -> Self:
        configuration = client.Configuration()
        if uses_kubeconfig():
            await config.load_kube_config(
                os.environ["KUBECONFIG"], client_configuration=configuration, persist_config=False
            )
        else:
            config.load_incluster_config(client_configuration=configuration)
        api = client.ApiClient(configuration)
        api.user_agent = MANAGER
        return cls(api)

    async def close(self) -> None:
        await self._api.close()

    async def call(self, method: str, path: str, body: object = None, accept: str = "", **query: object) -> Body:
        content = "application/json-patch+json" if method == "PATCH" else "application/json"
        headers = {"Accept": accept or "application/json", "Content-Type": content}
        _, url, headers, *_ = await self._api.param_serialize(
            method, path, header_params=headers, auth_settings=["BearerToken"]
        )
        parameters = urlencode({name: value for name, value in query.items() if value})
        response = await self._api.call_api(method, f"{url}?{parameters}", headers, body, None, _TIMEOUT_SECONDS)
        data = await response.read()
        if response.status >= 400:
            is_status = response.headers.get("Content-Type", "").startswith("application/json")
            message = json.loads(data).get("message", "") if is_status else data.decode(errors="replace")
            raise ApiError(response.status, message)
        answer: Body = json.loads(data)
        return answer

    async def delete(self, kind: Kind, target: Object, preconditions: Body) -> None:
        # In the foreground a Job stays until its pods are gone, and the next run waits for that.
        options = {"propagationPolicy": "Foreground" if kind is JOB else "Background", "preconditions": preconditions}
        try:
            await self.call("DELETE", kind.path(target.namespace, target.name), options)
        except ApiError as error:
            if error.code not in (404, 409):
                raise
        target.deleting = True

    async def pages(
        self, kind: Kind, namespace: str | None, label_selector: str = "", *, metadata_only: bool = False
    ) -> AsyncIterator[Body]:
        query = {
            "labelSelector": ",".join(filter(None, (kind.label_selector, label_selector))),
            "fieldSelector": kind.field_selector,
            "limit": _PAGE,
        }
        while True:
            page = await self.call("GET", kind.path(namespace), None, _METADATA_ONLY if metadata_only else "", **query)
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token
