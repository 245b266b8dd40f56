"""A pool's note in its cluster. A program cannot read its own state, so this is how it knows what an edit changes."""

import json
from dataclasses import dataclass
from typing import Any

import pulumi

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.kube.api import Api
from rayserve_infra.manifests.ownership import OWNER_LABEL
from rayserve_infra.spec.deferred import when_known
from rayserve_infra.spec.digest import digest
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.pools import AksPoolSpec
from rayserve_infra.spec.pools.base import POOL_ID_LABEL, POOL_LABEL
from rayserve_infra.spec.pools.node_pool import NodePoolSpec, without_outputs

_NAMESPACE = "kube-system"
_ID, _SIZING, _DIGESTS = POOL_ID_LABEL, "rayserve-infra/sizing-digest", "rayserve-infra/setting-digests"


@dataclass
class Record:
    pool: NodePoolSpec
    owner: str
    nodes_now: int | None = None
    """Set only when this run makes an edit that sends the cloud a number of nodes."""

    @property
    def metadata(self) -> Any:
        """Of a ConfigMap. Pulumi would replace one whose data changes, so all is in its annotations."""
        return {
            "name": self._name,
            "namespace": _NAMESPACE,
            "labels": {POOL_LABEL: self.pool.name, OWNER_LABEL: self.owner},
            "annotations": {
                _ID: self.pool.pool_id,
                _SIZING: self._sizing,
                _DIGESTS: when_known(self._digests, lambda known: json.dumps(known, sort_keys=True)),
            },
        }

    @property
    def node_count(self) -> int:
        """The autoscaler's choice, as far as the bounds allow."""
        return min(max(self.nodes_now or 0, self.pool.min_nodes), self.pool.max_nodes)

    async def compare(self, api: Api) -> Finding | None:
        """Only reads. It warns of a replacement, and refuses a pool that is another stack's."""
        name = self.pool.name
        records = await api.items(f"/api/v1/namespaces/{_NAMESPACE}/configmaps", labelSelector=f"{POOL_LABEL}={name}")
        pool_id = await _if_known(self.pool.pool_id)
        replaced = []
        for record in (found["metadata"] for found in records):
            if (owner := record["labels"].get(OWNER_LABEL)) != self.owner:
                message = f"the stack {owner} has a pool `{name}` in this cluster"
                help = "pick another name, or share that pool through the reference in its stack's `pools` output"
                raise Refusal(Finding("pool-taken", (), message, help))
            if record["annotations"][_ID] != pool_id:
                replaced.append(record)
            elif record["annotations"][_SIZING] != self._sizing:
                self.nodes_now = len(await api.items("/api/v1/nodes", labelSelector=f"{POOL_ID_LABEL}={pool_id}"))
        return await self._replacement(replaced, pool_id) if replaced else None

    async def _replacement(self, replaced: list[Json], pool_id: str | None) -> Finding:
        now = {key: await _if_known(value) for key, value in self._digests.items()}
        before = json.loads(replaced[0]["annotations"][_DIGESTS])
        edited = ", ".join(f"`{key}`" for key in sorted(now | before) if now.get(key) != before.get(key))
        by_outputs = [record["name"] for record in replaced] == [self._name]
        why = f", for the edit to {edited}" * bool(edited)
        why += ", unless a value that is known only during `up` comes out unchanged" * (by_outputs and pool_id is None)
        if by_outputs and isinstance(self.pool, AksPoolSpec):
            # Its provider would delete the old pool first, so a new Output cannot be made to replace it.
            message = f"is changed in place, which Azure may refuse or do by rolling its nodes{why}"
            return Finding(
                "pool-rolls", (self.pool.name,), message, "raise `rotation` to replace it instead", "warning"
            )
        old = " and ".join(record["annotations"][_ID] for record in replaced)
        steps = f"the new pool is made, its services move to it, and {old} is deleted once they have left"
        help = "see that the cloud's quota holds both pools"
        return Finding("pool-replaced", (self.pool.name,), f"is replaced{why}", help, "warning", (steps,))

    @property
    def _name(self) -> str:
        return f"rayserve-infra-pool-{self.pool.resource_name}"

    @property
    def _sizing(self) -> str:
        return digest(without_outputs(self.pool.sent_with_count))

    @property
    def _digests(self) -> Json:
        return {key: when_known(value, digest) for key, value in self.pool.fixed_settings.items()}


async def _if_known(value: object) -> str | None:
    if isinstance(value, pulumi.Output):
        return str(await value.future()) if await value.is_known() else None
    return str(value)
