"""A small client for the Kubernetes API, with the same credentials as the Pulumi provider."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.kube.credentials import ClientMaker, Credentials
from rayserve_infra.kube.request import Request
from rayserve_infra.kube.session import Session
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
    def __init__(self, session: Session) -> None:
        self._session = session
        self.server_time = time.time()
        """At the last reply. The cluster's timestamps are compared with this, since our own clock may be off."""
        self._client: httpx.AsyncClient | None = None
        self._sign_in: ClientMaker | None = None

    async def get(
        self, path: str, headers: Mapping[str, str] | None = None, timeout_s: float = 15, /, **query: str
    ) -> Json | None:
        """None if there is no such object."""
        try:
            return await self._request("GET", path, headers=headers, params=query, timeout=timeout_s)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def items(self, path: str, **query: str) -> list[Json]:
        return list((await self.get(path, **query) or {}).get("items") or [])

    async def labelled(self, path: str, label: str, value: str, *selectors: str) -> list[Json]:
        """The items with this label. Calls that ask for other values of it at the same time share the request."""

        async def read(values: set[str]) -> list[Json]:
            wanted = f"{label} in ({','.join(sorted(values))})" if len(values) > 1 else f"{label}={value}"
            return await self.items(path, labelSelector=",".join([wanted, *selectors]))

        found = await self._session.together((path, label, selectors), value, read)
        return [item for item in found if item["metadata"]["labels"][label] == value]

    async def pause(self, seconds: float) -> None:
        await self._session.pause(seconds)

    async def merge(self, path: str, patch: Json) -> Json:
        headers = {"Content-Type": "application/merge-patch+json"}
        return await self._request("PATCH", path, headers=headers, content=json.dumps(patch))

    async def apply(self, path: str, manifest: Json) -> Json:
        headers = {"Content-Type": "application/apply-patch+yaml"}
        query = {"fieldManager": "rayserve-infra", "force": "true"}
        content = json.dumps(manifest, ensure_ascii=False)
        return await self._request("PATCH", path, headers=headers, params=query, content=content, timeout=120)

    async def send(self, request: Request, headers: Mapping[str, str] | None = None) -> None:
        kind = "application/merge-patch+json" if request.method == "PATCH" else "application/json"
        content = json.dumps(request.body)
        await self._reply(
            request.method, request.path, headers={"Content-Type": kind, **(headers or {})}, content=content
        )

    async def text(self, path: str, within_s: float, **query: str) -> str:
        """What has arrived when the reply ends or the time is up."""
        chunks: list[str] = []
        client = await self._signed_in()
        with suppress(TimeoutError, httpx.HTTPError):
            async with asyncio.timeout(within_s), client.stream("GET", path, params=query) as reply:
                async for chunk in reply.aiter_text():
                    chunks += [chunk] * reply.is_success
        return "".join(chunks)

    async def close(self) -> None:
        if self._client:
            client, self._client = self._client, None
            await client.aclose()

    async def _request(self, method: str, path: str, **options: Any) -> Json:
        reply = await self._reply(method, path, **options)
        body = _json(reply)
        if body is None:
            raise ApiError(f"{reply.status_code}: {reply.text[:200]}", reply.status_code, f"{method} {path}")
        return body

    async def _reply(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            reply = await self._send(method, path, options)
            if reply.status_code == 401:  # An exec plugin's token may have expired.
                await self.close()
                reply = await self._send(method, path, options)
        except httpx.HTTPError as error:
            if not isinstance(error, httpx.ReadTimeout):
                await self.close()  # An expired client certificate shows as a broken connection.
            context = self._session.credentials.context or "(current)"
            # That error quotes the header, which holds a token.
            cause = "a token has a line break" if isinstance(error, httpx.LocalProtocolError) else repr(error)
            raise ApiError(f"cannot reach the cluster of context {context}: {cause}") from None
        with suppress(ValueError):
            self.server_time = parsedate_to_datetime(reply.headers.get("Date", "")).timestamp()
        if reply.is_success:
            return reply
        detail = (_json(reply) or {}).get("message") or reply.text[:2000]
        raise ApiError(f"{reply.status_code}: {detail}", reply.status_code, f"{method} {path}")

    async def _send(self, method: str, path: str, options: Json) -> httpx.Response:
        return await (await self._signed_in()).request(method, path, **options)

    async def _signed_in(self) -> httpx.AsyncClient:
        """A client that was closed has met an error, so its sign-in is not used again."""
        if self._client is None:
            self._sign_in = await self._session.sign_in(instead_of=self._sign_in)
            self._client = self._sign_in()
        return self._client


def _json(reply: httpx.Response) -> Json | None:
    try:
        body = reply.json()
    except ValueError:
        return None
    return body if isinstance(body, dict) else None


@asynccontextmanager
async def connect(to: Credentials | Session) -> AsyncIterator[Api]:
    session = to if isinstance(to, Session) else Session(to)
    api = Api(session)
    session.calls += 1
    try:
        yield api
    finally:
        session.calls -= 1
        await api.close()
