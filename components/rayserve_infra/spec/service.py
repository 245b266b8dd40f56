"""A service: Serve applications, and the Ray cluster that runs them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Literal, Self, TypeVar

from packaging.version import Version
from pydantic import Field, NonNegativeInt, PositiveFloat, field_validator, model_validator

from rayserve_infra.findings import Location
from rayserve_infra.spec.availability import Availability, FaultTolerance
from rayserve_infra.spec.groups import Env, Group, Head, PoolLike, WorkerGroup
from rayserve_infra.spec.model import Data, Model, Text, invalid, switch
from rayserve_infra.spec.model_files import ModelFilesList
from rayserve_infra.spec.monitoring import Monitoring
from rayserve_infra.spec.network import Expose, NetworkPolicy
from rayserve_infra.spec.pods import Security, ServiceAccount, Volume
from rayserve_infra.spec.serve import ServeConfig
from rayserve_infra.spec.trust import CaBundle
from rayserve_infra.spec.values import Image, Name, Namespace, ObjectName, VersionText, official_ray_version

TOKENS_SINCE = Version("2.52.0")
_Group = TypeVar("_Group", bound=Group)


class Auth(Model):
    """The token that guards the dashboard, the Jobs API and `ray://`. Requests to applications need none."""

    enabled: bool | None = None
    """Left out, on from Ray 2.52."""
    token: Text | None = Field(default=None, repr=False)
    """Left out, one is made once and kept."""
    rotation: NonNegativeInt = 0
    """Raise it to get a new token, and a new cluster with it."""

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: object) -> object:
        if isinstance(token, str) and not (token and all("!" <= character <= "~" for character in token)):
            raise invalid("cannot be sent in an HTTP header", "use printable ASCII with no spaces or line breaks")
        return token

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.token is not None and self.enabled is False:
            raise invalid("has a token but is turned off", "remove `token` or `enabled`")
        if self.token is not None and self.rotation:
            raise invalid("`rotation` cannot renew a token that you supply", "remove it, and change `token` instead")
        return self


class Wait(Model):
    enabled: bool = True
    """Whether `up` waits until the declared version answers."""
    timeout_s: PositiveFloat = 1800
    """When it gives up. The default allows for a new GPU node and a large image."""


class Checks(Model):
    """How strict the checks are. A service's settings add to the stack's."""

    ignore: Sequence[str] = ()
    """The rules to silence, by name. A value that cannot be read at all is still refused."""
    strict: bool | None = None
    """Makes warnings errors."""
    production: bool | None = None
    """Also warns of moving tags, and of packages that are installed at start-up.

    Left out, whether the stack's name holds the word `prod` or `production`, and not `pre` or `non`.
    """

    def over(self, base: "Checks") -> "Checks":
        return Checks.model_validate(base.given() | self.given() | {"ignore": [*base.ignore, *self.ignore]})


def defaults_for_stack(name: str) -> Checks:
    words = re.split(r"[^a-z]+", name.lower())
    return Checks(production=bool({"prod", "production"} & set(words)) and not {"pre", "non"} & set(words))


class ServiceSpec(ServeConfig):
    name: Name
    namespace: Namespace = "default"
    """In a stack file, the default is the stack's."""
    image: Image
    """For the head and the workers."""
    ray_version: VersionText | None = None
    """The Ray in the image. Required, unless the tag of a `rayproject/ray`, `ray-ml` or `ray-llm` image tells it."""
    head: Head = Field(default_factory=Head)
    """The head pod."""
    workers: Sequence[WorkerGroup] = ()
    """With none, the head runs the replicas."""
    env: Env = Field(default_factory=dict)
    """Variables for every Ray pod. A Pulumi secret goes into a Secret."""
    env_from_secrets: Sequence[Text] = ()
    """Existing Secrets whose every key becomes a variable."""
    idle_timeout_s: NonNegativeInt | None = None
    """How long a worker of a range may be idle before it is stopped. Left out, Ray's 60 s."""
    model_files: ModelFilesList = ()
    """Fetched into each pod that may run a replica, before Ray starts."""
    ca_bundle: CaBundle | None = None
    """Certificates to trust beside the public roots."""
    volumes: Sequence[Volume] = ()
    """Mounted in every Ray container."""
    pull_secrets: Sequence[ObjectName] = ()
    """For the images, beside those of the stack's `registry`."""
    service_account: Annotated[ServiceAccount | None, switch(ServiceAccount)] = None
    """Left out, the namespace's default."""
    priority_class: ObjectName | None = None
    """An existing PriorityClass, for the pods."""
    security: Security = Field(default_factory=Security)
    """Who the containers run as."""
    auth: Auth = Field(default_factory=Auth)
    """The token for the dashboard, the Jobs API and `ray://`."""
    availability: Availability = Field(default_factory=Availability)
    """What keeps requests from being lost in an update or a drain."""
    fault_tolerance: Annotated[FaultTolerance | None, switch(FaultTolerance)] = None
    """Keeps the cluster's state in Redis, so that workers go on serving while the head is replaced."""
    expose: Expose = Field(default_factory=Expose)
    """Publishes the applications outside the cluster."""
    network_policy: Annotated[NetworkPolicy | None, switch(NetworkPolicy)] = None
    """Shuts out all but the service's own pods, KubeRay, the wait, and those that it names."""
    monitoring: Annotated[Monitoring | None, switch(Monitoring)] = None
    """Has Prometheus scrape the pods, and alert."""
    upgrade_strategy: Literal["new_cluster", "recreate"] = "new_cluster"
    """When the pods change. `recreate` stops the old cluster first: it needs no spare GPU, and has downtime."""
    suspended: bool = False
    """Stops every pod, and keeps the settings."""
    adopt: bool = False
    """Takes over a RayService of this name that something else made."""
    wait: Wait = Field(default_factory=Wait)
    """How `up` waits."""
    checks: Checks = Field(default_factory=Checks)
    """Added to the stack's."""
    patch: Mapping[str, Data] = Field(default_factory=dict)
    """Merged into the RayService object, last."""

    @model_validator(mode="after")
    def _ray_version_is_known(self) -> Self:
        if not (self.ray_version or official_ray_version(self.image)):
            raise invalid(
                "has no ray_version, and only an official Ray image's tag tells it",
                'set ray_version to the version of Ray in the image, as in "2.61.0"',
                "bad-version",
            )
        return self

    @property
    def ray(self) -> Version:
        return Version(self.ray_version or str(official_ray_version(self.image)))

    @property
    def uses_token(self) -> bool:
        if self.auth.enabled is None:
            return self.auth.token is not None or self.ray >= TOKENS_SINCE
        return self.auth.enabled

    @property
    def scales_workers(self) -> bool:
        return any(group.max_replicas is not None for group in self.workers)

    def image_of(self, group: Group) -> Image:
        return self.image if group.image is None else group.image

    @property
    def head_runs_replicas(self) -> bool:
        head = self.head
        if head.run_replicas is not None:
            return head.run_replicas
        return not self.workers or any((head.gpu_count, head.ray_cpus, head.resources, head.labels))

    def groups(self) -> Iterator[tuple[Location, Group]]:
        yield ("head",), self.head
        for index, group in enumerate(self.workers):
            yield ("workers", index), group

    def with_pools(self, pools: Mapping[str, PoolLike]) -> Self:
        """Swaps the names of these pools for the pools."""

        def placed(group: _Group) -> _Group:
            named = isinstance(group.pool, str) and group.pool in pools
            return group.model_copy(update={"pool": pools[str(group.pool)]}) if named else group

        return self.model_copy(update={"head": placed(self.head), "workers": [placed(g) for g in self.workers]})
