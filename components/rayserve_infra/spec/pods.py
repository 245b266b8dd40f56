"""Who a service's pods run as, and what they mount."""

import re
from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from rayserve_infra.spec.model import Model, invalid, matching
from rayserve_infra.spec.values import Annotations, Memory, ObjectName

_SOURCES = ("claim", "config_map", "secret", "scratch")
MountPath = Annotated[
    str, matching(r"(/(?!\.\.?(/|$))[^/:\0]+)+", "a folder to mount on", "give an absolute path with no trailing '/'")
]


class Security(Model):
    restricted: bool | None = None
    """Makes the pods pass the `restricted` Pod Security level. Left out, on for Ray's own images, which allow it."""
    user: PositiveInt = 1000
    """The user of a restricted pod, by default that of Ray's images. Giving it turns `restricted` on."""

    @model_validator(mode="after")
    def _user_has_effect(self) -> Self:
        if self.restricted is False and "user" in self.model_fields_set:
            raise invalid("`user` is only for a restricted pod", "remove one, or set `runAsUser` in `pod_patch`")
        return self


class ServiceAccount(Model):
    name: ObjectName | None = None
    """One that exists. Left out, one is made with the service's name."""
    annotations: Annotations = Field(default_factory=dict)
    """For the one that is made, such as a cloud's workload identity."""

    @model_validator(mode="after")
    def _only_ours_is_annotated(self) -> Self:
        if self.name is not None and self.annotations:
            raise invalid("`name` is an account that exists, which is not annotated from here", "remove one of them")
        return self


class Volume(Model):
    """A mount in the Ray container, from one source."""

    path: MountPath
    """Where it is mounted."""
    claim: ObjectName | None = None
    """An existing PersistentVolumeClaim."""
    config_map: ObjectName | None = None
    """An existing ConfigMap."""
    secret: ObjectName | None = None
    """An existing Secret."""
    scratch: Memory | None = None
    """An empty folder on the node's disk, of at most this size."""
    read_only: bool = False
    """Forbids writes to it."""

    @model_validator(mode="after")
    def _path_is_free(self) -> Self:
        if re.fullmatch(r"/dev/shm|/(proc|sys|rayserve)(/.*)?", self.path):
            raise invalid(f"a mount at {self.path} would hide what the pod needs", "use another folder")
        return self

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if len(self.model_fields_set.intersection(_SOURCES)) != 1:
            raise invalid("needs exactly one source", f"give one of: {', '.join(_SOURCES)}")
        return self
