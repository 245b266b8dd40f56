"""Names, routes, and settings of a deployment that disagree."""

from collections.abc import Iterable, Iterator

from rayserve_infra.checks.fit.demands import actor_resources
from rayserve_infra.checks.subject import Subject
from rayserve_infra.findings import Finding, Location, nearest, warning
from rayserve_infra.manifests.offers import ACCELERATOR, spell
from rayserve_infra.spec.deployment import Deployment
from rayserve_infra.spec.llm import LlmArgs, LlmConfig
from rayserve_infra.spec.values import NEWEST_RAY

_NVIDIA = (
    *("V100", "P100", "T4", "P4", "K80", "A10", "A10G", "L4", "L40S", "A100", "A100-40G", "A100-80G"),
    *("H100", "H200", "H20", "B200", "B300", "GB200", "GB300", "RTX-PRO-6000"),
)
_OTHER_MAKERS = ("AMD-", "Intel-", "aws-", "TPU-", "Ascend", "MXC", "FURIOSA", "MOBILINT", "Apple", "M1", "M2", "M3")


def repeats(rule: str, what: str, entries: Iterable[tuple[Location, object]]) -> Iterator[Finding]:
    first: dict[object, Location] = {}
    for at, value in entries:
        if value is not None and first.setdefault(value, at) != at:
            index = next(step for step in reversed(first[value]) if isinstance(step, int))
            yield Finding(
                rule, at, f"`{value}` is also the {what} of item {index} of this list", f"give each its own {what}"
            )


def check_names(subject: Subject) -> Iterator[Finding]:
    apps = [(("applications", index), app) for index, app in enumerate(subject.config.applications)]
    yield from repeats("duplicate-name", "name", (((*at, "name"), app.name) for at, app in apps))
    for at, app in apps:
        yield from repeats(
            "duplicate-name", "name", (((*at, "deployments", n, "name"), d.name) for n, d in enumerate(app.deployments))
        )
    for where, args in subject.parts(LlmArgs):
        models = (
            (n, c.model_loading_config.model_id) for n, c in enumerate(args.llm_configs) if isinstance(c, LlmConfig)
        )
        yield from repeats(
            "duplicate-name",
            "model_id",
            (((*where, "llm_configs", n, "model_loading_config", "model_id"), name) for n, name in models),
        )


def check_routes(subject: Subject) -> Iterator[Finding]:
    apps = [(("applications", index, "route_prefix"), app) for index, app in enumerate(subject.config.applications)]
    yield from repeats("duplicate-route", "route_prefix", ((at, app.route_prefix) for at, app in apps))
    owners = {app.route_prefix: app.name for _, app in apps}
    for at, app in apps:
        inner = outer = app.route_prefix or "/"
        while outer != "/":
            outer = outer.rpartition("/")[0] or "/"
            if outer in owners:
                message = f"`{app.name}` gets {inner} and all below it, and `{owners[outer]}` only the rest of {outer}"
                yield warning("nested-route", at, message, "if that is not meant, use prefixes that do not nest")
                break


def check_deployments(subject: Subject) -> Iterator[Finding]:
    for at, deployment in subject.parts(Deployment):
        yield from _check_counts(at, deployment)
        yield from _check_bundles(at, deployment)
        if subject.config.applications[int(at[1])].external_scaler_enabled and (
            deployment.autoscaling_config or deployment.num_replicas == "auto"
        ):
            message = "has Serve's own autoscaling, and its application has `external_scaler_enabled`"
            yield Finding("replicas-with-autoscaling", at, message, "keep one of them")


def _check_counts(at: Location, deployment: Deployment) -> Iterator[Finding]:
    scaling, is_auto = deployment.autoscaling_config, deployment.num_replicas == "auto"
    counts = {"num_replicas": deployment.num_replicas} if isinstance(deployment.num_replicas, int) else {}
    if scaling:
        least = 1 if scaling.min_replicas is None else scaling.min_replicas
        most = scaling.max_replicas or (100 if is_auto else 1)
        first = least if scaling.initial_replicas is None else scaling.initial_replicas
        counts = {"min_replicas": least, "initial_replicas": first, "max_replicas": most}
        if not least <= first <= most:
            spelled = ", ".join(f"{key} {number}" for key, number in counts.items())
            help = "set min_replicas and max_replicas, with any initial_replicas between them"
            yield Finding("replica-bounds", (*at, "autoscaling_config"), f"with Ray's defaults, it has {spelled}", help)
    if gang := deployment.gang_scheduling_config:
        given = scaling.model_fields_set if scaling and is_auto else {"num_replicas"}
        for key in (key for key, number in counts.items() if key in given and number % gang.gang_size):
            message = f"{key} is {counts[key]}, and replicas start in gangs of {gang.gang_size}"
            yield Finding("gang-size", (*at, "gang_scheduling_config"), message, f"make {key} a multiple of gang_size")


def _check_bundles(at: Location, deployment: Deployment) -> Iterator[Finding]:
    bundles, where = deployment.placement_group_bundles or [], (*at, "placement_group_bundles")
    for index, bundle in enumerate(bundles):
        if not any(bundle.values()):
            yield Finding("bad-bundle", (*where, index), "holds no resource", "give it one, as in {CPU: 1}")
        elif bundle.get("GPU", 0) > 1 and bundle["GPU"] % 1:
            yield Finding(
                "bad-bundle", (*where, index), f"has {bundle['GPU']:g} GPUs", "use a whole number, or a part of one GPU"
            )
    if bundles and deployment.ray_actor_options:
        wanted = actor_resources(deployment.ray_actor_options)
        short = {k: n for k, n in wanted.items() if k != "memory" and ACCELERATOR not in k and n > bundles[0].get(k, 0)}
        if short:
            message = f"the replica runs in the first bundle, which has {spell(bundles[0])}, and needs {spell(short)}"
            yield Finding(
                "bad-bundle", (*where, 0), message, "add that to the first bundle, or lower `ray_actor_options`"
            )
    if bundles and len(selectors := deployment.placement_group_bundle_label_selector or [{}]) not in (1, len(bundles)):
        message = f"has {len(selectors)} selectors for {len(bundles)} bundles"
        yield Finding(
            "bad-bundle", (*at, "placement_group_bundle_label_selector"), message, "give one, or one for each"
        )


def check_accelerator_names(subject: Subject) -> Iterator[Finding]:
    for at, model in subject.parts(LlmConfig) if subject.ray.release[:2] <= NEWEST_RAY.release[:2] else ():
        name = model.accelerator_type
        if name is not None and name not in _NVIDIA and not name.startswith(_OTHER_MAKERS):
            meant = nearest(name.upper().removeprefix("NVIDIA"), _NVIDIA)
            help = f"did you mean `{meant}`?" if meant else "use a name from `ray.util.accelerators`, such as L4"
            yield Finding("not-offered", (*at, "accelerator_type"), f"Ray knows no accelerator `{name}`", help)


APPLICATION_RULES = (check_names, check_routes, check_deployments, check_accelerator_names)
