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
        # The selector may hold an Output.
        plain = pool.model_dump(exclude={"name", "selector"}, exclude_none=True)
        return {key: value for key, value in plain.items() if value is not False} | {"selector": dict(pool.selector)}

    def _publish(self, description: PoolDescription) -> None:
        self._description = description
        self.register_outputs({"reference": self.reference})
