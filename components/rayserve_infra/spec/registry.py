"""Where a cluster gets its images."""

from collections.abc import Sequence
from typing import Annotated

from rayserve_infra.spec.model import Model, Text, matching
from rayserve_infra.spec.values import MIRROR, ObjectName

Mirror = Annotated[
    Text, matching(MIRROR, "a mirror", "write it as HOST or HOST/PATH, with no https:// and no tag", quoted=False)
]


class Registry(Model):
    mirror: Mirror | None = None
    """Takes the place of the registry in every image that is deployed."""
    pull_secrets: Sequence[ObjectName] = ()
    """For every pod that is deployed. Each must exist in that pod's namespace."""
