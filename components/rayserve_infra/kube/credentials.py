"""From a kubeconfig and a context to an HTTP client that is signed in."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import yaml

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.spec.model import Json

_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
ClientMaker = Callable[[], httpx.AsyncClient]


@dataclass(frozen=True)
class Credentials:
    kubeconfig: str | None = field(default=None, repr=False)
    """A path or a file's content, as the provider takes it."""
    context: str | None = None


async def sign_in(credentials: Credentials) -> ClientMaker:
    from kr8s._auth import KubeAuth  # Slow to import, and runs with mocks never get here.

    cluster, user = _select(credentials)
    single: Any = {
        "current-context": "only",
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": cluster}],
        "users": [{"name": "only", "user": user}],
    }
    # No service account: inside a pod, a faulty kubeconfig must not come to mean "this cluster".
    auth: Any = KubeAuth(kubeconfig=single, serviceaccount="")
    try:
        await auth.reauthenticate()
        verify = await auth.ssl_context()
        token = (Path(user["tokenFile"]).read_text() if "tokenFile" in user else auth.token or "").strip()
    except Exception as error:  # An exec plugin or a key can fail in any way.
        message = f"cannot get credentials for context {credentials.context or '(current)'}: {error}"
        raise Refusal(
            Finding("cluster-access", (), message, "sign in again, until `kubectl get nodes` works")
        ) from None
    finally:
        # kr8s copies embedded keys to temporary files, and leaves them behind.
        named = {entry.get(key) for entry in (cluster, user) for key in _FILE_KEYS}
        for file in (auth.client_key_file, auth.client_cert_file, auth.server_ca_file):
            if isinstance(file, str) and file not in named:
                Path(file).unlink(missing_ok=True)

    async def name_the_server(request: httpx.Request) -> None:
        request.extensions["sni_hostname"] = auth.tls_server_name

    return partial(
        httpx.AsyncClient,
        base_url=auth.server,
        headers={"Authorization": f"Bearer {token}"} if token else {},
        verify=httpx.create_ssl_context(verify),
        proxy=auth.proxy,
        timeout=15,
        event_hooks={"request": [name_the_server]},
    )


def _select(credentials: Credentials) -> tuple[Json, Json]:
    """The context's cluster and user. As in kubectl, the first file that has a name decides what it means."""
    entries: dict[str, Json] = {"context": {}, "cluster": {}, "user": {}}
    name = credentials.context
    try:
        for content, folder in _sources(credentials.kubeconfig):
            config = yaml.safe_load(content) or {}
            name = name or config.get("current-context")
            for kind, known in entries.items():
                for entry in config.get(f"{kind}s") or []:
                    given = {key: value for key, value in (entry[kind] or {}).items() if value}
                    files = {key: str(folder / given[key]) for key in _FILE_KEYS if key in given}
                    known.setdefault(entry["name"], given | files)
        if name not in entries["context"]:
            help = f"set `context` to one of: {', '.join(entries['context'])}"
            raise Refusal(Finding("unknown-context", (), f"the kubeconfig has no context `{name}`", help))
        context = entries["context"][name]
        return entries["cluster"][context["cluster"]], entries["user"].get(context.get("user"), {})
    except (OSError, yaml.YAMLError, AttributeError, KeyError, TypeError):
        # The cause is left out: it could quote the file, credentials included.
        message = "the kubeconfig is not a file that can be read, nor the valid content of one"
        raise Refusal(Finding("kubeconfig", (), message, "see what `kubectl config view` says of it")) from None


def _sources(given: str | None) -> list[tuple[bytes, Path]]:
    """Each kubeconfig, with the folder where its relative paths start."""
    if given and not os.path.isfile(os.path.expanduser(given)):  # noqa: PTH111, PTH113 (Path raises on long text)
        return [(given.encode(), Path.cwd())]
    listed = [given] if given else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    if files := [path for name in listed if (path := Path(name).expanduser().absolute()).is_file()]:
        return [(file.read_bytes(), file.parent) for file in files]
    help = "point KUBECONFIG or the `kubeconfig` setting at your file"
    raise Refusal(Finding("kubeconfig", (), f"there is no kubeconfig at {', '.join(listed)}", help))
