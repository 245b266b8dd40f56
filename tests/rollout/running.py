"""A service as it runs once KubeRay and Ray have taken some settings, and the moment after an edit to them."""

from copy import deepcopy
from dataclasses import replace

from rayserve_infra.manifests.pods.template import References
from rayserve_infra.manifests.ray_service import ray_service
from rayserve_infra.manifests.serve.code import ship
from rayserve_infra.manifests.stamps import TEMPLATE_ANNOTATION
from rayserve_infra.rollout.config import parse_config
from tests.builders import service
from tests.ray_schema import rays_account
from tests.rollout.recorded import recorded


def rendered(settings):
    spec = service(**settings)
    code = {app.code: ship({"app.py": str(app.code).encode()}) for app in spec.applications if app.code}
    # Pulumi gives a Secret a new name when its content changes.
    return ray_service(spec, References(code, f"token-{spec.auth.token}-{spec.auth.rotation}", "env"))


def after_edit(before, after):
    old, new = rendered(before)["spec"], rendered(after)["spec"]
    snapshot = recorded("serving")
    snapshot.service["spec"] = new
    snapshot.active["spec"] = old["rayClusterConfig"]
    for pod in snapshot.pods:
        del pod["metadata"]["annotations"][TEMPLATE_ANNOTATION]
    made = deepcopy(old.get("serveService", {}))
    snapshot.services["serve"]["metadata"] |= made.get("metadata", {})
    snapshot.services["serve"]["spec"] |= made.get("spec", {})
    return replace(snapshot, serve=rays_account(parse_config(old["serveConfigV2"])))
