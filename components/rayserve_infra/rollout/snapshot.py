"""What the cluster showed at one moment, and what we want it to show."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from rayserve_infra.manifests.stamps import TEMPLATE_ANNOTATION, pod_groups, template_digests
from rayserve_infra.rollout.config import applications_in, parse_config
from rayserve_infra.rollout.objects import (
    CLUSTER_LABEL,
    condition,
    created_at,
    group_of,
    holds,
    is_head,
    is_leaving,
    label,
    last_seen_at,
    name_of,
    seconds,
)
from rayserve_infra.spec.deferred import leaves
from rayserve_infra.spec.model import Json

_EDIT_TO_WAIT_S = 5


@dataclass(frozen=True)
class Goal:
    name: str
    namespace: str
    spec: Json | None = None
    """The RayService's spec as Pulumi last stored it. Left out, whatever the cluster holds."""
    recreate: bool = False
    reimport: tuple[str, ...] = ()
    """Applications that lose an override, which Ray before 2.60 would keep."""
    since: float = 0
    """When this attempt began, by the API server's clock."""
    token: str | None = field(default=None, repr=False)
    """Left out, it is read from the cluster."""

    def has_edited(self, snapshot: "Snapshot") -> bool:
        """Whether this attempt changed the RayService, or only checks it again."""
        return snapshot.edited_at >= self.since - _EDIT_TO_WAIT_S

    def core(self, rest: str) -> str:
        return f"/api/v1/namespaces/{self.namespace}/{rest}"

    def ray(self, rest: str) -> str:
        return f"/apis/ray.io/v1/namespaces/{self.namespace}/{rest}"

    def dashboard(self, cluster: str, rest: str = "api/serve/applications/") -> str:
        return self.core(f"services/{cluster}-head-svc:dashboard/proxy/{rest}")


@dataclass(frozen=True)
class Evidence:
    """What is read only while the service is not as declared. Whatever the caller may not read stays empty."""

    events: list[Json] = field(default_factory=list)
    logs: dict[str, str] = field(default_factory=dict)
    """By `GROUP/CONTAINER`, since a log may outlive its pod."""
    operators: list[Json] = field(default_factory=list)
    operator_pods: list[Json] = field(default_factory=list)
    nodes: list[Json] = field(default_factory=list)
    neighbours: list[Json] = field(default_factory=list)
    """The namespace's Ray pods. Like the nodes, read only when a pod finds no room."""
    may_add_nodes: bool = False


@dataclass(frozen=True)
class Snapshot:
    now: float
    service: Json
    """Empty if there is none."""
    clusters: list[Json] = field(default_factory=list)
    pods: list[Json] = field(default_factory=list)
    services: dict[str, Json] = field(default_factory=dict)
    """The Kubernetes Services that lead to the active cluster, as `serve` and `head`."""
    serve: Json | None = None
    """The newest cluster's own account of its applications, if it gave one."""
    routes: Json | None = None
    """The routes of a proxy behind the serve Service, if one answered."""
    ray_error: str = ""
    no_way_in: bool = False
    """The error is of the way to Ray, as from a firewall or a service mesh, and not of Ray."""
    blind: bool = False
    """What is missing will not come, so the RayService's status must do in its place."""
    switch_seen_s: float = 0
    """For how long the watcher has seen the same `switched_at`."""
    evidence: Evidence = field(default_factory=Evidence)

    @property
    def spec(self) -> Json:
        return dict(self.service["spec"])

    def status(self, which: str) -> Json:
        return dict(self.service.get("status", {}).get(f"{which}ServiceStatus", {}))

    def _cluster(self, which: str) -> Json:
        wanted = self.status(which).get("rayClusterName")
        return next((found for found in self.clusters if name_of(found) == wanted and not is_leaving(found)), {})

    @property
    def active(self) -> Json:
        return self._cluster("active")

    @property
    def pending(self) -> Json:
        return self._cluster("pending")

    @property
    def is_upgrading(self) -> bool:
        return bool(self.status("pending").get("rayClusterName"))

    @property
    def newest(self) -> Json:
        return self.pending if self.is_upgrading else self.active

    @property
    def is_accepted(self) -> bool:
        """KubeRay has got through a whole pass with this version."""
        return bool(self.service.get("status", {}).get("observedGeneration") == self.service["metadata"]["generation"])

    @property
    def is_first_start(self) -> bool:
        """Until something in its status changes, KubeRay then records no new generation."""
        is_initializing = condition(self.service, "Ready").get("reason") == "Initializing"
        return is_initializing and bool(self.attempt) and not holds(self.attempt, "HeadPodReady")

    @property
    def by_status(self) -> bool:
        return self.blind and self.serve is None

    @property
    def edited_at(self) -> float:
        writes = self.service["metadata"].get("managedFields", [])
        return max((seconds(write.get("time")) for write in writes if "subresource" not in write), default=0)

    @property
    def switched_at(self) -> float | None:
        """When the traffic last moved, in whole seconds. None until it has."""
        if self.is_upgrading or not holds(self.service, "Ready"):
            return None
        changes = (condition(self.service, kind).get("lastTransitionTime") for kind in ("Ready", "UpgradeInProgress"))
        return max(map(seconds, changes))

    def fits(self, cluster: Json) -> bool:
        """Whether the cluster has the declared pods, both in its spec and in fact."""
        declared = self.spec["rayClusterConfig"]
        stamps = {pod["metadata"].get("annotations", {}).get(TEMPLATE_ANNOTATION) for pod in self.pods_of(cluster)}
        return bool(cluster) and shapes_fit(declared, cluster["spec"]) and stamps <= {None, *template_digests(declared)}

    @property
    def attempt(self) -> Json:
        """The cluster with the declared pods. The faults of any other belong to an earlier attempt."""
        return self.newest if self.fits(self.newest) else {}

    @property
    def abandoned(self) -> list[Json]:
        """Clusters that never got the traffic. One that is older than the active one may have requests to finish."""
        oldest = created_at(self.active) if self.active else 0
        return [c for c in self.clusters if created_at(c) > oldest and c != self.pending and not is_leaving(c)]

    def pods_of(self, cluster: Json, group: str | None = None) -> list[Json]:
        own = (pod for pod in self.pods if cluster and label(pod, CLUSTER_LABEL) == name_of(cluster))
        return [pod for pod in own if not is_leaving(pod) and group in (None, group_of(pod))]

    def head_of(self, cluster: Json) -> Json:
        return next(filter(is_head, self.pods_of(cluster)), {})

    def events_of(self, item: Json, *reasons: str) -> list[Json]:
        """Oldest first."""
        own = (event for event in self.evidence.events if event["involvedObject"].get("uid") == item["metadata"]["uid"])
        return sorted((event for event in own if event.get("reason") in reasons), key=last_seen_at)

    @cached_property
    def config(self) -> Json:
        return parse_config(self.spec.get("serveConfigV2"))

    @cached_property
    def applications(self) -> dict[str, Json]:
        """The state of each declared application on the newest cluster."""
        if self.by_status:
            known = states_in(self.status("pending" if self.is_upgrading else "active"))
        else:
            known = (self.serve or {}).get("applications", {})
        return {name: known.get(name, {"status": "NOT_STARTED"}) for name in applications_in(self.config)}

    def deployments(self) -> Iterator[tuple[str, str, Json]]:
        for application, state in self.applications.items():
            for name, deployment in state.get("deployments", {}).items():
                yield application, name, deployment

    def replicas(self) -> list[Json]:
        """Of every application, a notebook's too."""
        applications = (self.serve or {}).get("applications", {}).values()
        return [one for app in applications for found in app["deployments"].values() for one in found["replicas"]]


def shapes_fit(declared: Json, running: Json) -> bool:
    """Whether KubeRay gets from one cluster spec to the other in place: it can add groups at the end."""
    shapes = [template_digests(spec) for spec in (declared, running)]
    if not any(shapes[0]):  # Someone else's RayService.
        first_image = ("template", "spec", "containers", 0, "image")
        shapes = [[dict(leaves(group)).get(first_image) for group in pod_groups(spec)] for spec in (declared, running)]
    return shapes[0][: len(shapes[1])] == shapes[1]


def states_in(status: Json) -> dict[str, Json]:
    """KubeRay's copy of the applications' states, in Ray's form."""
    copied = status.get("applicationStatuses") or {}
    return {name: app | {"deployments": app.get("serveDeploymentStatuses") or {}} for name, app in copied.items()}
