"""A small client for the Kubernetes API, with the same credentials as the Pulumi provider."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import httpx

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.kube.credentials import Credentials, sign_in
from rayserve_infra.spec.model import Json


class ApiError(Refusal):
    def __init__(self, cause: str, status: int | None = None, request: str = "") -> None:
        if status in (401, 403):
            help = "sign in again, or ask the cluster's admin for this right"
        else:
            help = "check that the cluster is up, and that `kubectl get nodes` works with this context"
        self.status, self.cause = status, cause
        self.message = f"{request} gave {cause}" if request else cause
        super().__init__(Finding("cluster-access", (), self.message, help))


class Api:
    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials
        self._client: httpx.AsyncClient | None = None

    async def get(self, path: str, headers: Mapping[str, str] | None = None, **query: str) -> Json | None:
        """None if there is no such object."""
        try:
            return await self._request("GET", path, headers=headers, params=query)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def items(self, path: str, **query: str) -> list[Json]:
        return list((await self.get(path, None, **query) or {}).get("items") or [])

    async def merge(self, path: str, patch: Json) -> Json:
        headers = {"Content-Type": "application/merge-patch+json"}
        return await self._request("PATCH", path, headers=headers, content=json.dumps(patch))

    async def apply(self, path: str, manifest: Json) -> Json:
        headers = {"Content-Type": "application/apply-patch+yaml"}
        query = {"fieldManager": "rayserve-infra", "force": "true"}
        content = json.dumps(manifest, ensure_ascii=False)
        return await self._request("PATCH", path, headers=headers, params=query, content=content, timeout=120)

    async def close(self) -> None:
        if self._client:
            client, self._client = self._client, None
            await client.aclose()

    async def _request(self, method: str, path: str, **options: Any) -> Json:
        try:
            reply = await self._send(method, path, options)
            if reply.status_code == 401:  # An exec plugin's token may have expired.
                await self.close()
                reply = await self._send(method, path, options)
        except httpx.HTTPError as error:
            context = self.credentials.context or "(current)"
            # That error quotes the header, which holds a token.
            cause = "a token has a line break" if isinstance(error, httpx.LocalProtocolError) else repr(error)
            raise ApiError(f"cannot reach the cluster of context {context}: {cause}") from None
        try:
            body = reply.json()
        except ValueError:
            body = None
        if reply.is_success and isinstance(body, dict):
            return body
        detail = body.get("message") if isinstance(body, dict) else reply.text[:200]
        raise ApiError(f"{reply.status_code}: {detail}", reply.status_code, f"{method} {path}")

    async def _send(self, method: str, path: str, options: Json) -> httpx.Response:
        self._client = self._client or await sign_in(self.credentials)
        return await self._client.request(method, path, **options)


@asynccontextmanager
async def connect(credentials: Credentials) -> AsyncIterator[Api]:
    api = Api(credentials)
    try:
        yield api
    finally:
        await api.close()
