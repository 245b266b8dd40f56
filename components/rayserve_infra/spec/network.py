"""Who may reach a service, and how it is published outside the cluster."""

import ipaddress
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from rayserve_infra.spec.model import Model, Text, invalid, matching, switch
from rayserve_infra.spec.values import DNS_LABEL, Annotations, LabelKey, LabelValue, Namespace, ObjectName

Host = Annotated[
    Text,
    matching(
        rf"(?=.{{1,253}}$)(?![\d.]+$){DNS_LABEL}(\.{DNS_LABEL})*",
        "a host name",
        "give a DNS name in lower case, with no https://, port, path or '*'",
    ),
]


def _cidr(value: object) -> object:
    try:
        return str(ipaddress.ip_network(value)) if isinstance(value, str) else value
    except ValueError as error:
        raise invalid(str(error), "write a range as 10.0.0.0/24, or give one address") from None


Cidr = Annotated[Text, AfterValidator(_cidr)]


class LoadBalancer(Model):
    """Makes the serve Service a LoadBalancer."""

    annotations: Annotations = Field(default_factory=dict)
    """The cloud's settings, such as its certificate or an internal address."""
    source_ranges: Sequence[Cidr] = ()
    """Left out, anyone may connect."""


class _Route(Model):
    host: Host
    """The DNS name of the applications."""
    dashboard_host: Host | None = None
    """Also publishes Ray's dashboard, which runs any code that it is sent, under this name."""
    annotations: Annotations = Field(default_factory=dict)
    """For the controller: a login proxy, say, or a certificate's issuer."""

    @model_validator(mode="after")
    def _hosts_differ(self) -> Self:
        if isinstance(self.host, str) and self.host == self.dashboard_host:
            raise invalid("has one name for `host` and `dashboard_host`", "give the dashboard a name of its own")
        return self


class Ingress(_Route):
    class_name: ObjectName | None = None
    """Left out, the cluster's default IngressClass."""
    tls_secret: ObjectName | None = None
    """The Secret with the hosts' certificate. Left out, plain HTTP."""

    @property
    def scheme(self) -> str:
        return "http" if self.tls_secret is None else "https"


class HttpRoute(_Route):
    gateway: ObjectName
    """An existing Gateway."""
    gateway_namespace: Namespace | None = None
    """Left out, the service's."""
    listener: ObjectName | None = None
    """The Gateway's listener, which holds the certificate. Left out, all that match the host."""
    scheme: Literal["https", "http"] = "https"
    """What that listener speaks, for the exported URL."""


class Expose(Model):
    load_balancer: Annotated[LoadBalancer | None, switch(LoadBalancer)] = None
    """Makes the serve Service a LoadBalancer, for HTTP and gRPC."""
    ingress: Ingress | None = None
    """An Ingress to Serve's HTTP port."""
    http_route: HttpRoute | None = None
    """An HTTPRoute of the Gateway API to that port."""

    @property
    def routes(self) -> dict[str, Ingress | HttpRoute]:
        return {key: route for key, route in (("ingress", self.ingress), ("http_route", self.http_route)) if route}


class Peer(Model):
    """Pods, or a range of addresses."""

    namespace: Namespace | None = None
    """Left out, the service's."""
    labels: Mapping[LabelKey, LabelValue] = Field(default_factory=dict)
    """Left out, every pod of the namespace."""
    cidr: Cidr | None = None
    """A range of addresses, in place of pods."""

    @model_validator(mode="after")
    def _pods_or_addresses(self) -> Self:
        if (self.cidr is None) == (self.namespace is None and not self.labels):
            raise invalid("must name either pods or addresses", "give `namespace`, `labels` or both; or `cidr` alone")
        return self


class NetworkPolicy(Model):
    """Shuts out all but the service's own pods, KubeRay, the wait of `pulumi up`, and those named here."""

    clients: Sequence[Peer] = ()
    """May call the applications. An ingress controller is one."""
    ray_clients: Sequence[Peer] = ()
    """May use `ray://`, the Jobs API and the dashboard, and so run any code."""
    scraper: Peer | None = None
    """May read the metrics. Left out, with `monitoring`, Prometheus in the namespace `monitoring`."""
    operator: Peer | None = None
    """KubeRay's pods. Left out, those that this program installs."""
    api_server: Sequence[Cidr] | None = None
    """Where the API server's requests come from. Left out, its addresses are read from the cluster on each run."""
