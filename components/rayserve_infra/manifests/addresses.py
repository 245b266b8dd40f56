"""Where a service can be reached, following KubeRay's names for its Services."""

import shlex
from dataclasses import dataclass
from urllib.parse import quote

from rayserve_infra.spec.deferred import when_known
from rayserve_infra.spec.service import ServiceSpec

HEAD_PORTS = {"gcs-server": 6379, "dashboard": 8265, "client": 10001}
METRICS_PORTS = (8080, 44217, 44227)
"""Of every pod, and of the head's autoscaler and dashboard."""
TOKEN_KEY = "auth_token"


def serve_ports(service: ServiceSpec) -> dict[str, int]:
    """KubeRay publishes the head's ports that are named `serve` or `serve-*`."""
    grpc = {"serve-grpc": service.grpc_options.port} if service.grpc_options.grpc_servicer_functions else {}
    return {"serve": service.http_options.port, **grpc}


@dataclass(frozen=True)
class Addresses:
    service: ServiceSpec
    namespace: str
    context: str | None = None

    @property
    def serve_service(self) -> str:
        return f"{self.service.name}-serve-svc"

    @property
    def head_service(self) -> str:
        return f"{self.service.name}-head-svc"

    @property
    def scheme(self) -> str:
        return "https" if self.service.http_options.ssl_certfile else "http"

    @property
    def published(self) -> dict[str, int]:
        """A patch may publish a port of the pods under another number."""
        patched = self.service.patch.get("spec", {}).get("serveService") or {}
        chosen = {port.get("name"): port.get("port") for port in (patched.get("spec") or {}).get("ports") or []}
        return {name: chosen.get(name) or port for name, port in serve_ports(self.service).items()}

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.serve_service}.{self.namespace}.svc:{self.published['serve']}"

    @property
    def urls(self) -> dict[str, str]:
        routed = (app for app in self.service.applications if app.route_prefix is not None)
        return {app.name: self.url + quote(str(app.route_prefix)) for app in routed}

    @property
    def external_url(self) -> object:
        route = next(iter(self.service.expose.routes.values()), None)
        return route and when_known(route.host, lambda host: f"{route.scheme}://{host}")

    @property
    def variables(self) -> dict[str, str]:
        """For a client's `envFrom`."""
        found = {"RAY_SERVE_URL": self.url, "RAY_SERVE_GRPC_ADDRESS": self.grpc_address}
        found |= {"RAY_ADDRESS": self.client_address, "RAY_DASHBOARD_URL": self.dashboard_url}
        found["RAY_AUTH_MODE"] = "token" if self.service.uses_token else "disabled"
        return {name: value for name, value in found.items() if value}

    @property
    def grpc_address(self) -> str | None:
        port = self.published.get("serve-grpc")
        return f"{self.serve_service}.{self.namespace}.svc:{port}" if port else None

    @property
    def client_address(self) -> str:
        return f"ray://{self.head_service}.{self.namespace}.svc:{HEAD_PORTS['client']}"

    @property
    def dashboard_url(self) -> str:
        return f"http://{self.head_service}.{self.namespace}.svc:{HEAD_PORTS['dashboard']}"

    @property
    def forward_serve_command(self) -> str:
        return self._kubectl("port-forward", f"service/{self.serve_service}", f"8000:{self.published['serve']}")

    @property
    def forward_dashboard_command(self) -> str:
        return self._kubectl("port-forward", f"service/{self.head_service}", str(HEAD_PORTS["dashboard"]))

    def read_token_command(self, secret: str) -> str:
        return self._kubectl("get", "secret", secret, f"--output=go-template={{{{.data.{TOKEN_KEY} | base64decode}}}}")

    def _kubectl(self, *arguments: str) -> str:
        context = [f"--context={self.context}"] if self.context else []
        return shlex.join(["kubectl", *context, f"--namespace={self.namespace}", *arguments])
