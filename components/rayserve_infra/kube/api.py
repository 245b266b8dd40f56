"""A small client for the Kubernetes API, with the same credentials as the Pulumi provider."""

import json
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import yaml

from rayserve_infra.findings import Finding, Refusal

Json = dict[str, Any]


@dataclass(frozen=True)
class Credentials:
    kubeconfig: str | None = field(default=None, repr=False)
    """A path or a file's content, as the provider takes it."""
    context: str | None = None


class ApiError(Refusal):
    def __init__(self, message: str, status: int | None = None) -> None:
        if status in (401, 403):
            help = "sign in again, or ask the cluster's admin for this right"
        else:
            help = "check that the cluster is up, and that `kubectl get nodes` works with this context"
        super().__init__(Finding("cluster-access", (), message, help))
        self.message, self.status = message, status


class Api:
    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials
        self._client: httpx.AsyncClient | None = None
        self._extensions: Json = {}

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
            raise ApiError(f"cannot reach the cluster of context {context}: {error or type(error).__name__}") from None
        try:
            body = reply.json()
        except ValueError:
            body = None
        if reply.is_success and isinstance(body, dict):
            return body
        detail = body.get("message") if isinstance(body, dict) else reply.text[:200]
        raise ApiError(f"{method} {path} gave {reply.status_code}: {detail}", reply.status_code)

    async def _send(self, method: str, path: str, options: Json) -> httpx.Response:
        self._client = self._client or await self._sign_in()
        return await self._client.request(method, path, extensions=self._extensions, **options)

    async def _sign_in(self) -> httpx.AsyncClient:
        from kr8s._auth import KubeAuth  # Slow to import, and runs with mocks never get here.

        context = self.credentials.context
        source: Any = _kubeconfig_source(self.credentials.kubeconfig)
        # No service account: inside a pod, a missing kubeconfig must not mean "this cluster".
        auth: Any = KubeAuth(kubeconfig=source, context=context, namespace="default", serviceaccount="")
        try:
            await auth.reauthenticate()
            verify = await auth.ssl_context()
        except Exception as error:
            raise _sign_in_failure(auth, context, error) from None
        finally:
            _remove_temporary_files(auth)
        self._extensions = {"sni_hostname": auth.tls_server_name} if auth.tls_server_name else {}
        headers = {"Authorization": f"Bearer {auth.token}"} if auth.token else {}
        return httpx.AsyncClient(base_url=auth.server, headers=headers, verify=verify, proxy=auth.proxy, timeout=15)


@asynccontextmanager
async def connect(credentials: Credentials) -> AsyncIterator[Api]:
    api = Api(credentials)
    try:
        yield api
    finally:
        await api.close()


def _kubeconfig_source(given: str | None) -> str | Json:
    if not given:
        listed = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
        # kubectl passes over the listed files that do not exist.
        if found := [str(path) for name in listed if (path := Path(name).expanduser()).is_file()]:
            return os.pathsep.join(found)
        message = f"there is no kubeconfig at {', '.join(listed)}"
    elif "\n" not in given and not given.startswith("{") and Path(given).expanduser().is_file():
        return str(Path(given).expanduser())
    else:
        try:
            if isinstance(content := yaml.safe_load(given), dict):
                return content
        except yaml.YAMLError:
            pass  # Its message would quote the file, credentials included.
        message = "`kubeconfig` is neither the path of a file nor a kubeconfig's content"
    raise Refusal(Finding("kubeconfig", (), message, "point KUBECONFIG or the `kubeconfig` setting at your file"))


def _sign_in_failure(auth: Any, context: str | None, error: Exception) -> Refusal:
    if isinstance(error, yaml.YAMLError) or not hasattr(auth, "kubeconfig"):
        return Refusal(Finding("kubeconfig", (), "the kubeconfig cannot be read", "try `kubectl config view`"))
    names = [entry["name"] for entry in auth.kubeconfig.contexts]
    if context and context not in names:
        help = f"set `context` to one of: {', '.join(names)}"
        return Refusal(Finding("unknown-context", (), f"the kubeconfig has no context `{context}`", help))
    return ApiError(f"cannot get credentials for context {context or '(current)'}: {error}", 401)


def _remove_temporary_files(auth: Any) -> None:
    """kr8s copies embedded keys to files and leaves them behind. The TLS context has read them by now."""
    copies = (
        ("client-key-data" in auth._user, auth.client_key_file),
        ("client-certificate-data" in auth._user, auth.client_cert_file),
        ("certificate-authority-data" in auth._cluster, auth.server_ca_file),
    )
    originals = {str(value) for value in (*auth._user.values(), *auth._cluster.values())}
    for embedded, file in copies:
        if embedded and isinstance(file, str) and file not in originals:
            Path(file).unlink(missing_ok=True)
