"""Keeps a pool until Ray has left it, as a dynamic resource.

It depends on the pool, so Pulumi deletes it first, and its deletion is the wait. That also holds for a pool that the
program no longer names. Users' state names this module and `VacancyProvider`: both must stay importable here.
"""

import asyncio
import uuid
from typing import Any

from pulumi import dynamic

from rayserve_infra.kube.api import connect
from rayserve_infra.kube.credentials import Credentials
from rayserve_infra.kube.pool_users import until_vacated
from rayserve_infra.resources.reporting import refusals_end_the_step

Props = dict[str, Any]
# For a service that is not waited for: a new node, a large image, and the model's load.
TIMEOUT_S = 1800


class Vacancy(dynamic.Resource, module="rayserve-infra", name="Vacancy"):
    pass


class VacancyProvider(dynamic.ResourceProvider):
    serialize_as_secret_always = False

    def diff(self, _id: str, _olds: Props, _news: Props) -> dynamic.DiffResult:
        changed = [key for key in ("selector", "kubeconfig", "context") if _olds.get(key) != _news.get(key)]
        return dynamic.DiffResult(bool(changed), replaces=["selector"] if "selector" in changed else [])

    def create(self, props: Props) -> dynamic.CreateResult:
        return dynamic.CreateResult(uuid.uuid4().hex, props)

    def update(self, _id: str, _olds: Props, _news: Props) -> dynamic.UpdateResult:
        return dynamic.UpdateResult(_news)

    def delete(self, _id: str, _props: Props) -> None:
        async def wait() -> None:
            async with connect(Credentials(_props.get("kubeconfig"), _props.get("context"))) as api:
                await until_vacated(api, _props["selector"], TIMEOUT_S)

        with refusals_end_the_step():
            asyncio.run(wait())
