"""One service's fit, from its replicas down to its machines."""

from dataclasses import dataclass, field, replace

from packaging.version import Version

from rayserve_infra.checks.fit.demands import demands
from rayserve_infra.checks.fit.nodes import Load, check_pod_size, head_sidecars, pod_requests
from rayserve_infra.checks.fit.replicas import Cluster, check_gpus_are_claimed, check_replicas, check_scaling_from_zero
from rayserve_infra.checks.subject import NotYetKnown, Pods, Subject
from rayserve_infra.findings import Finding, warning
from rayserve_infra.manifests.offers import offers, worker_bounds
from rayserve_infra.spec.llm import LlmArgs
from rayserve_infra.spec.values import NEWEST_RAY


@dataclass
class Fit:
    findings: list[Finding] = field(default_factory=list)
    loads: list[Load] = field(default_factory=list)
    """The pods that the service puts on pools, for the stack to add up."""
    cluster: Cluster | None = None


def review_fit(subject: Subject) -> Fit:
    try:
        return _review(subject)
    except NotYetKnown:
        return Fit()


def _review(subject: Subject) -> Fit:
    groups = subject.groups
    is_open = sum(map(_offers_what_it_likes, groups)) > 0
    ceilings = offers(subject.cluster)
    loads = {index: load for index, pods in enumerate(groups) if (load := _load(subject, pods))}
    sized = {index: list(check_pod_size(load)) for index, load in loads.items()}
    findings = [finding for found in sized.values() for finding in found]
    loads = {index: load for index, load in loads.items() if all(f.severity != "error" for f in sized[index])}
    floors = [_floor(subject, pods, offer.most_pods) for pods, offer in zip(groups, ceilings, strict=True)]
    # A group cannot outgrow its pool. One that starts too large is the pool's finding.
    limits = [max(floors[n], loads[n].most_on_pool) if n in loads else o.most_pods for n, o in enumerate(ceilings)]
    reachable = [replace(o, most_pods=min(o.most_pods, limit)) for o, limit in zip(ceilings, limits, strict=True)]
    ray = subject.ray if isinstance(subject.ray, Version) else NEWEST_RAY
    cluster = Cluster([] if is_open else demands(subject.config, ray), reachable)
    replicas = list(check_replicas(cluster))
    replicas += check_scaling_from_zero(
        cluster, {pods.name for pods, floor in zip(groups, floors, strict=True) if not floor}
    )
    listed = [app.deployments or isinstance(app.args, LlmArgs) for app in subject.config.applications]
    is_sized = bool(cluster.demands) and all(listed) and all(demand.parts for demand in cluster.demands)
    if is_sized and not replicas and not _has_llm_config_files(subject):
        replicas += check_gpus_are_claimed(cluster, [pods.at for pods in groups])
    has_cpus = any(offer.most_pods and offer.amount("CPU") for offer in reachable)
    if groups[1:] and listed and not (has_cpus or is_sized or is_open or replicas):
        message = "no pod offers Ray a CPU, and a replica takes one unless its code says otherwise"
        replicas.append(warning("nowhere-to-run", groups[1].at, message, "give a worker group a pod"))
    fit = all(finding.severity != "error" for finding in replicas)
    for index, load in loads.items():
        needed = cluster.pods_needed(index) if fit and load.pool.max_nodes is not None else 0
        least = max(floors[index], needed)
        # KubeRay moves the traffic once the replicas run, even with pods missing.
        to_serve = needed if needed and is_sized and None not in (d.least for d in cluster.demands) else least
        loads[index] = replace(load, least=least, most=ceilings[index].most_pods, to_serve=to_serve)
    return Fit(findings + replicas, list(loads.values()), cluster if fit else None)


def _load(subject: Subject, pods: Pods) -> Load | None:
    pool = pods.pool
    if not (pool and pool.machine):
        return None
    requests = pod_requests(pods.spec, head_sidecars(subject.cluster) if pods.is_head else ())
    return Load(f"`{pods.name}` of `{subject.manifest['metadata']['name']}`", pods.at, pool, pool.machine, requests)


def _floor(subject: Subject, pods: Pods, ceiling: int) -> int:
    if pods.is_head or not subject.cluster.get("enableInTreeAutoscaling"):
        return ceiling
    return min(ceiling, worker_bounds(pods.group)[0] * int(pods.group.get("numOfHosts", 1)))


def _offers_what_it_likes(pods: Pods) -> bool:
    command = (word for key in ("command", "args") for word in pods.ray.get(key, []) if isinstance(word, str))
    has_own_labels = "labelRefs" in pods.group or "labels-file" in pods.group.get("rayStartParams", {})
    return "ray start" in " ".join(command) or "RAY_OVERRIDE_RESOURCES" in pods.env or has_own_labels


def _has_llm_config_files(subject: Subject) -> bool:
    configs = (app.args.llm_configs for app in subject.config.applications if isinstance(app.args, LlmArgs))
    return any(isinstance(entry, str) for entries in configs for entry in entries)
