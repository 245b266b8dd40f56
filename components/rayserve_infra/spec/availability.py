"""What keeps a service answering through an update, a drain, or the loss of its head."""

import re
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, PlainValidator, PositiveInt, field_validator, model_validator

from rayserve_infra.spec.deferred import Deferred
from rayserve_infra.spec.groups import SecretKey, text_or_secret_key
from rayserve_infra.spec.model import Model, Text, invalid, matching
from rayserve_infra.spec.values import Image, Memory, ObjectName

RedisAddress = Annotated[
    Text,
    matching(
        r"(rediss?://)?([A-Za-z0-9][\w.-]*|\[[0-9a-fA-F:]+\]):\d{1,5}",
        "a Redis address",
        "write HOST:PORT, or rediss://HOST:PORT for TLS; give `username` and `password` by themselves",
        quoted=False,
    ),
]


class Availability(Model):
    enabled: bool = True
    """`false` leaves updates, drains and probes as plain KubeRay has them."""
    drain_s: Annotated[int, Field(ge=1, le=86400)] = 30
    """How long a pod that must stop may go on with its requests."""
    max_connection_age_s: Annotated[NonNegativeInt, Field(le=86400)] = 10
    """A kept-alive connection is closed after its first reply past this age, and so follows a switch. 0 is no limit."""
    startup_s: PositiveInt = 1800
    """How long Ray may take to start in a container before the kubelet restarts it. A model's load does not count."""
    surge: bool = True
    """Starts a new replica before an old one stops, wherever the settings prove room for it."""
    spread: bool = True
    """Prefers another node for each worker of a group."""
    disruption_budget: bool = True
    """Lets a drain take only one of a group's busy workers at a time."""

    @model_validator(mode="after")
    def _settings_have_effect(self) -> Self:
        if not self.enabled and (idle := self.model_fields_set - {"enabled"}):
            raise invalid(f"is turned off, so {', '.join(sorted(idle))} would do nothing", "remove that, or `enabled`")
        return self


class FaultTolerance(Model):
    """Keeps the cluster's state in Redis, so that workers go on serving while the head is replaced."""

    redis_address: RedisAddress | None = None
    """Your own Redis, as `HOST:PORT` or `rediss://HOST:PORT`.

    Left out, one is deployed, with a password and a volume.
    """
    username: Annotated[str, matching(r"[\w.@-]+", "a user's name", "use letters, digits and '_.@-'")] | None = None
    """For your own Redis."""
    password: Annotated[str | Deferred | SecretKey, PlainValidator(text_or_secret_key)] | None = Field(
        default=None, repr=False
    )
    """For your own Redis: a secret, or `{secret: NAME, key: KEY}`."""
    image: Image = "redis:8.8.0"
    """Of the Redis that is deployed."""
    memory: Memory = "1Gi"
    """Of the Redis that is deployed."""
    storage: Memory = "2Gi"
    """The size of its volume."""
    storage_class: ObjectName | None = None
    """Of its volume. Left out, the cluster's default."""

    @field_validator("password")
    @classmethod
    def _survives_a_shell(cls, password: object) -> object:
        if isinstance(password, str) and re.search(r"[\s*?\[]", password):
            raise invalid("has a space or one of `*?[`, and KubeRay passes it to a shell unquoted", "use another one")
        return password

    @property
    def deploys_redis(self) -> bool:
        return self.redis_address is None

    @model_validator(mode="after")
    def _one_redis(self) -> Self:
        others = {"username", "password"} if self.deploys_redis else {"image", "memory", "storage", "storage_class"}
        if idle := sorted(self.model_fields_set & others):
            whose = "your own Redis" if self.deploys_redis else "a Redis that is deployed from here"
            help = f"remove it, or {'add' if self.deploys_redis else 'remove'} `redis_address`"
            raise invalid(f"`{idle[0]}` is only for {whose}", help)
        return self
