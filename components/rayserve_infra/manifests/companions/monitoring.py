"""Scraping a service, for the Prometheus operator or for a plain Prometheus."""

import re

import yaml

from rayserve_infra.manifests.addresses import TOKEN_KEY
from rayserve_infra.manifests.companions.alerts import alert_groups
from rayserve_infra.manifests.ownership import CLUSTER_LABEL, NODE_TYPE_LABEL, SERVICE_LABEL, namespaced
from rayserve_infra.spec.deferred import when_known
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.service import ServiceSpec

_API = "monitoring.coreos.com/v1"
_INTERVAL = "15s"
# Ray's Grafana dashboards filter on `ray_io_cluster`.
_TARGET_LABELS = {"ray_service": SERVICE_LABEL, "ray_node_type": NODE_TYPE_LABEL, "ray_io_cluster": CLUSTER_LABEL}


def _meta(label: str) -> str:
    return f"__meta_kubernetes_pod_label_{re.sub('[^a-z]', '_', label)}"


def monitoring_objects(service: ServiceSpec, token_secret: object) -> list[Json]:
    if (settings := service.monitoring) is None:
        return []
    # A suspended service is down on purpose.
    alerts = settings.alerts and not service.suspended

    def rules(namespace: str) -> Json:
        return {"groups": alert_groups(service, settings, namespace) if alerts else []}

    if settings.prometheus == "plain":
        files = {
            "scrape.yaml": when_known(service.namespace, lambda known: yaml.safe_dump(_scrape_config(service, known))),
            "rules.yaml": when_known(service.namespace, lambda known: yaml.safe_dump(rules(known), width=1000)),
        }
        return [namespaced(service, "v1", "ConfigMap", f"{service.name}-prometheus", settings.labels, data=files)]
    monitor = namespaced(
        service, _API, "PodMonitor", service.name, settings.labels, spec=_monitor(service, token_secret)
    )
    rule = namespaced(
        service, _API, "PrometheusRule", service.name, settings.labels, spec=when_known(service.namespace, rules)
    )
    return [monitor, rule] if alerts else [monitor]


def _monitor(service: ServiceSpec, token_secret: object) -> Json:
    endpoint: Json = {
        "port": "metrics",
        "interval": _INTERVAL,
        "relabelings": [
            {"action": "replace", "sourceLabels": [_meta(label)], "targetLabel": name}
            for name, label in _TARGET_LABELS.items()
        ],
    }
    if service.uses_token:
        endpoint["authorization"] = {"type": "Bearer", "credentials": {"name": token_secret, "key": TOKEN_KEY}}
    nodes = [{"key": NODE_TYPE_LABEL, "operator": "In", "values": ["head", "worker"]}]
    return {
        "selector": {"matchLabels": {SERVICE_LABEL: service.name}, "matchExpressions": nodes},
        "podMetricsEndpoints": [endpoint],
    }


def _scrape_config(service: ServiceSpec, namespace: str) -> Json:
    sources = {name: _meta(label) for name, label in _TARGET_LABELS.items()}
    sources |= {"namespace": "__meta_kubernetes_namespace", "pod": "__meta_kubernetes_pod_name"}
    pods = {"role": "pod", "label": f"{SERVICE_LABEL}={service.name},{NODE_TYPE_LABEL} in (head,worker)"}
    job: Json = {
        "job_name": f"{namespace}/{service.name}",
        "scrape_interval": _INTERVAL,
        "kubernetes_sd_configs": [{"role": "pod", "namespaces": {"names": [namespace]}, "selectors": [pods]}],
        "relabel_configs": [
            {"action": "keep", "source_labels": ["__meta_kubernetes_pod_container_port_name"], "regex": "metrics"},
            *({"source_labels": [source], "target_label": name} for name, source in sources.items()),
        ],
    }
    if service.uses_token:
        job["authorization"] = {"credentials_file": f"/etc/rayserve/{service.name}/{TOKEN_KEY}"}
    return {"scrape_configs": [job]}
