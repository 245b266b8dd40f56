"""Prometheus's alerting rules for a service."""

from rayserve_infra.spec.model import Json
from rayserve_infra.spec.monitoring import Monitoring
from rayserve_infra.spec.service import ServiceSpec

_BY_DEPLOYMENT = "sum by (namespace, ray_service, application, deployment)"
_BY_APPLICATION = "sum by (namespace, ray_service, application)"
# The statuses that are the server's fault.
_FAILURES = {"http": "5..", "grpc": ".*(INTERNAL|UNAVAILABLE|UNKNOWN|DEADLINE_EXCEEDED|RESOURCE_EXHAUSTED)"}


def alert_groups(service: ServiceSpec, settings: Monitoring, namespace: str) -> list[Json]:
    own = f'namespace="{namespace}",ray_service="{service.name}"'
    healthy, status, queued = (
        f"{_BY_DEPLOYMENT} (ray_serve_{metric}{{{own}}})"
        for metric in ("deployment_replica_healthy", "deployment_status", "deployment_queued_queries")
    )
    deployment = "{{ $labels.deployment }} of {{ $labels.application }}"
    rules = [
        _alert(
            "RayServeHeadDown",
            f'absent(up{{{own},ray_node_type="head"}} == 1)',
            "5m",
            "critical",
            "no head can be scraped, so Serve neither heals nor scales, and the other alerts are blind",
        ),
        _alert(
            "RayServeNoHealthyReplica",
            # A lost replica's series ends. Status 1 is failed and 2 unhealthy; a deployment scaled to zero is neither.
            f"({status.replace('sum', 'min', 1)} <= 2 or {queued} > 0) unless {healthy} > 0",
            "3m",
            "critical",
            f"{deployment} has no healthy replica",
        ),
        _alert(
            "RayServeRequestsQueue",
            f"{queued} > {settings.max_queued}",
            "5m",
            "warning",
            f"{{{{ $value }}}} requests wait for {deployment}",
        ),
    ]
    for protocol, failure in _FAILURES.items():
        # The proxies' own health checks have no application.
        failed, total = (
            f'{_BY_APPLICATION} (rate(ray_serve_num_{protocol}_requests_total{{{own},application!=""{codes}}}[5m]))'
            for codes in (f',status_code=~"{failure}"', "")
        )
        summary = f"{{{{ $value | humanizePercentage }}}} of {protocol} requests to {{{{ $labels.application }}}} fail"
        name = f"RayServe{protocol.title()}Errors"
        rules.append(_alert(name, f"{failed} / {total} > {settings.max_error_share}", "2m", "critical", summary))
    for rule in rules:
        rule["labels"] |= {"namespace": namespace, "ray_service": service.name}
    return [{"name": f"ray-serve-{namespace}-{service.name}", "rules": rules}]


def _alert(name: str, expression: str, lasting: str, severity: str, summary: str) -> Json:
    return {
        "alert": name,
        "expr": expression,
        "for": lasting,
        "labels": {"severity": severity},
        "annotations": {"summary": summary},
    }
