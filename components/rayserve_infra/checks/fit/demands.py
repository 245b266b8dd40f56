"""What a Serve config says that its replicas need. What it leaves to the code is unknown."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from rayserve_infra.findings import Location
from rayserve_infra.manifests.offers import ACCELERATOR
from rayserve_infra.spec.deployment import DeploymentOptions
from rayserve_infra.spec.llm import PARALLELISM, LlmArgs, LlmConfig
from rayserve_infra.spec.runtime import ActorOptions
from rayserve_infra.spec.serve import ServeConfig

_Resources = Mapping[str, float]
_Selector = Mapping[str, str]
_STEP_SHARE = 0.2


@dataclass(frozen=True)
class Part:
    """What must sit in one pod."""

    resources: _Resources
    selectors: Sequence[_Selector] = ({},)
    """Any one of them will do."""
    copies: int = 1


@dataclass(frozen=True)
class Demand:
    who: str
    at: Location
    size_at: Location
    parts: Sequence[Part]
    """Of one replica. With none, the code decides."""
    least: int | None
    """None where the code decides."""
    most: int | None = None
    strategy: str | None = None
    per_pod: int | None = None
    surge_percent: int = 0
    step_share: float = _STEP_SHARE
    """How many of its replicas an update restarts at a time."""


def demands(config: ServeConfig, ray: Version) -> list[Demand]:
    found: list[Demand] = []
    for index, app in enumerate(config.applications):
        at = ("applications", index)
        if isinstance(app.args, LlmArgs):
            found += _llm_demands(app.name, (*at, "args"), app.args, ray)
            continue
        for number, deployment in enumerate(app.deployments):
            who = f"`{deployment.name}` of application `{app.name}`"
            found.append(_demand(who, (*at, "deployments", number), deployment))
    if (share := config.target_capacity) is None:
        return found
    return [replace(d, least=_at_capacity(d.least, share), most=_at_capacity(d.most, share)) for d in found]


def _at_capacity(replicas: int | None, percent: float) -> int | None:
    if not (replicas and percent):
        return replicas if percent else 0
    return max(1, (replicas * round(percent * 1000) + 50_000) // 100_000)


def actor_resources(options: ActorOptions) -> dict[str, float]:
    cpus = 1 if options.num_cpus is None else options.num_cpus
    resources = {"CPU": cpus, "GPU": options.num_gpus, "memory": options.memory, **(options.resources or {})}
    return {name: size for name, size in resources.items() if size} | _accelerator(options.accelerator_type)


def _accelerator(name: str | None) -> dict[str, float]:
    return {ACCELERATOR + name: 0.001} if name else {}


def _demand(who: str, at: Location, options: DeploymentOptions) -> Demand:
    parts, size_key = [], "ray_actor_options"
    if bundles := options.placement_group_bundles:
        selectors = list(options.placement_group_bundle_label_selector or [{}])
        selectors = selectors if len(selectors) == len(bundles) else selectors[:1] * len(bundles)
        parts = [Part(bundle, [selector]) for bundle, selector in zip(bundles, selectors, strict=True)]
        size_key = "placement_group_bundles"
    elif actor := options.ray_actor_options:
        choices = [actor, *(actor.fallback_strategy or ())]
        parts = [Part(actor_resources(actor), [choice.label_selector or {} for choice in choices])]  # type: ignore[attr-defined]
    least, most = options.num_replicas if isinstance(options.num_replicas, int) else None, None
    if scaling := options.autoscaling_config:
        least, most = 1 if scaling.min_replicas is None else scaling.min_replicas, scaling.max_replicas
    strategy, per_pod = options.placement_group_strategy if bundles else None, options.max_replicas_per_node
    update = options.max_surge_percent or 0, options.rolling_update_percentage or _STEP_SHARE
    return Demand(who, at, (*at, size_key), parts, least, most, strategy, per_pod, *update)


def _llm_demands(app: str, at: Location, args: LlmArgs, ray: Version) -> Iterator[Demand]:
    models = [
        _model(app, (*at, "llm_configs", n), c, ray) for n, c in enumerate(args.llm_configs) if isinstance(c, LlmConfig)
    ]
    yield from models
    options = args.ingress_deployment_config or DeploymentOptions()
    ingress = _demand(f"the ingress of application `{app}`", (*at, "ingress_deployment_config"), options)
    always_on = any(model.least for model in models)
    yield replace(
        ingress,
        parts=ingress.parts or [Part({"CPU": 1})],
        least=int(always_on) if ingress.least is None else ingress.least,
    )


def _model(app: str, at: Location, model: LlmConfig, ray: Version) -> Demand:
    options, placement = model.deployment_config or DeploymentOptions(), model.placement_group_config
    counted = _demand(f"model `{model.model_loading_config.model_id}` of application `{app}`", at, options)
    tensor, pipeline = ((model.engine_kwargs or {}).get(key, 1) for key in PARALLELISM)
    kind = model.accelerator_config.kind if model.accelerator_config else "cpu" if model.extra.get("use_cpu") else "gpu"
    label = _accelerator("A10G" if model.accelerator_type == "A10" else model.accelerator_type)
    if kind == "tpu" or "TPU" in (model.accelerator_type or "") or "resources_per_bundle" in model.extra:
        parts = []
    elif placement and placement.bundles:
        parts = [Part(label | dict(bundle)) for bundle in placement.bundles]
    else:
        worker = placement.bundle_per_worker if placement and placement.bundle_per_worker else {kind.upper(): 1}
        parts = [Part(label | dict(worker), copies=tensor * pipeline)]
    actor = actor_resources(options.ray_actor_options or ActorOptions())
    if parts and ray.release < (2, 50):
        parts = [Part(actor), *parts]
    elif parts:
        first = Counter[str]()
        for resources in (parts[0].resources, actor):
            first.update(resources)
        parts = [Part(dict(first)), replace(parts[0], copies=parts[0].copies - 1), *parts[1:]]
    strategy = placement.strategy if placement else "STRICT_PACK" if ray.release < (2, 51) and pipeline == 1 else None
    size_at = (*at, "placement_group_config" if placement else "engine_kwargs")
    least = 1 if counted.least is None else counted.least
    return replace(
        counted, parts=[part for part in parts if part.copies], strategy=strategy, size_at=size_at, least=least
    )


def surge(demand: Demand) -> int:
    return math.ceil(min(demand.least or 0, 10**9) * demand.surge_percent / 100)
