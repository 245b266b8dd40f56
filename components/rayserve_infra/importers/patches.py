"""The patches that make our rendering of an imported service the same as its original."""

from rayserve_infra.findings import Refusal
from rayserve_infra.importers.difference import difference
from rayserve_infra.importers.groups import ImportedGroup
from rayserve_infra.importers.source import mapping, mappings
from rayserve_infra.manifests.pods.template import References
from rayserve_infra.manifests.ray_service import ray_service
from rayserve_infra.manifests.stamps import pod_groups
from rayserve_infra.spec.deferred import Pending, map_leaves
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.salvage import salvage_stack


def patches(settings: Json, pools: Json, manifest: Json, groups: list[ImportedGroup]) -> Json:
    """Gives the groups their `pod_patch`, and returns the service's own."""
    ours = _rendered(settings, pools, groups)
    cluster, original = ours["spec"]["rayClusterConfig"], manifest["spec"]["rayClusterConfig"]
    wanted_groups = []
    for group, own in zip(groups, pod_groups(cluster), strict=True):
        del own["template"]["metadata"]["annotations"]
        wanted = group.wanted(own)
        group.settings["pod_patch"] = difference(own["template"], wanted["template"])
        wanted_groups.append(wanted | {"template": own["template"]})
    wanted_cluster = {
        key: value for key, value in original.items() if value not in (False, {}, []) and key != "authOptions"
    }
    wanted_cluster |= {key: cluster[key] for key in ("rayVersion", "authOptions") if key in cluster}
    wanted_cluster |= {"headGroupSpec": wanted_groups[0]} | (
        {"workerGroupSpecs": wanted_groups[1:]} if groups[1:] else {}
    )
    if options := _autoscaler(mapping(original, "autoscalerOptions"), cluster.get("autoscalerOptions", {}), groups):
        wanted_cluster["autoscalerOptions"] = options
    spec = {key: value for key, value in manifest["spec"].items() if value is not False}
    spec |= {"rayClusterConfig": wanted_cluster, "serveConfigV2": ours["spec"]["serveConfigV2"]}
    metadata = {
        kind: manifest["metadata"][kind] for kind in ("labels", "annotations") if manifest["metadata"].get(kind)
    }
    patch = {"metadata": metadata, "spec": difference(ours["spec"], spec)}
    return {key: value for key, value in patch.items() if value}


def _autoscaler(given: Json, ours: Json, groups: list[ImportedGroup]) -> Json:
    """Ours names the version that Ray defaults to. That stays unless the original has a say in it."""
    has_say = any("restartPolicy" in g.pod or "RAY_enable_autoscaler_v2" in str(g.ray.get("env")) for g in groups)
    options = {key: value for key, value in ours.items() if not (key == "version" and has_say)} | given
    own_env = [entry for entry in ours.get("env", []) if entry["name"] not in str(given.get("env"))]
    return options | ({"env": own_env + mappings(given.get("env"))} if own_env else {})


def _rendered(settings: Json, pools: Json, groups: list[ImportedGroup]) -> Json:
    """What the settings give with no patch. A value that is unfilled or wrong gets a stand-in."""
    head, *workers = (group.settings for group in groups)
    service = settings | {"head": head, "workers": workers, "applications": [{"import_path": "any:app"}]}
    stack = salvage_stack({"context": "any", "pools": pools, "services": {"it": service}})
    if stack.spec is None or "it" not in stack.spec.services or len(stack.spec.services["it"].workers) != len(workers):
        raise Refusal(*stack.findings)
    manifest = ray_service(stack.spec.placed_services()[0], References())
    return dict(map_leaves(manifest, lambda _, value: value.shown if isinstance(value, Pending) else value))
