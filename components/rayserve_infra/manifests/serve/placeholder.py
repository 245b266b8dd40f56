"""The application of a service that has none. KubeRay publishes a cluster only once an application runs on it."""

from rayserve_infra.manifests.serve.code import ShippedCode, ship
from rayserve_infra.spec.serve import Application
from rayserve_infra.spec.service import ServiceSpec

_NAME = "rayserve-infra-placeholder"
_SOURCE = b"""\
from ray import serve


@serve.deployment(autoscaling_config={"min_replicas": 0}, ray_actor_options={"num_cpus": 0})
class Placeholder:
    def __call__(self):
        return "This service declares no applications."


app = Placeholder.bind()
"""

FOLDER = f"<{_NAME}>"
# A proxy with no route calls itself unhealthy.
PLACEHOLDER = Application(name=_NAME, import_path="placeholder:app", route_prefix=f"/{_NAME}", code=FOLDER)


def placeholder_code() -> ShippedCode:
    return ship({"placeholder.py": _SOURCE})


def without_applications(service: ServiceSpec) -> ServiceSpec:
    """For a reader of the pods alone. The Serve config is slow to write, and needs its folders packed."""
    return service.model_copy(update={"applications": [PLACEHOLDER.model_copy(update={"code": None})]})
