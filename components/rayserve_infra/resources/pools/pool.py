"""What every kind of pool offers."""

from typing import Any

import pulumi

from rayserve_infra.spec.pools import PoolDescription


class Pool(pulumi.ComponentResource):
    """A set of like nodes. Pass it to a `WorkerGroup`."""

    _description: PoolDescription

    def describe(self) -> PoolDescription:
        return self._description

    @property
    def reference(self) -> dict[str, Any]:
        """Plain data to export, for another stack's `pools` or its `ReferencedPool`."""
        pool = self._description.model_copy(update={"taints": list(self._description.node_taints)})
        return pool.model_dump(exclude={"name"}, exclude_none=True)

    def _publish(self, description: PoolDescription) -> None:
        self._description = description
        self.register_outputs({"reference": self.reference})
