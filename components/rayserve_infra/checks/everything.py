"""All the rules that read a subject, but those of fit."""

from collections.abc import Callable, Iterable, Iterator

from rayserve_infra.checks import risks, versions
from rayserve_infra.checks.kubernetes import operator as kuberay
from rayserve_infra.checks.kubernetes import ports, start
from rayserve_infra.checks.kubernetes.pods import POD_RULES
from rayserve_infra.checks.serve.applications import APPLICATION_RULES
from rayserve_infra.checks.serve.history import check_extras, check_field_versions
from rayserve_infra.checks.serve.imports import check_imports
from rayserve_infra.checks.serve.runtime_env import check_runtime_envs
from rayserve_infra.checks.subject import Pods, Subject, unless_unknown
from rayserve_infra.findings import Finding

_CONFIG_RULES: tuple[Callable[[Subject], Iterable[Finding]], ...] = (
    *(*APPLICATION_RULES, check_runtime_envs, check_field_versions, check_extras),
    *(ports.check_proxies, ports.check_port_clashes, risks.check_runtime_risks),
)
_CLUSTER_RULES: tuple[Callable[[Subject], Iterable[Finding]], ...] = (
    *(check_imports, versions.check_ray_version, versions.check_token),
    *(ports.check_head_ports, ports.check_head_labels, *kuberay.OPERATOR_RULES, risks.check_head),
)
_GROUP_RULES: tuple[Callable[[Subject, Pods], Iterable[Finding]], ...] = (
    *(*POD_RULES, ports.check_worker_probe, kuberay.check_group),
    *(start.check_start_parameters, start.check_autoscalers_view, versions.check_group_versions, risks.check_pod_risks),
)


def check_config(subject: Subject) -> list[Finding]:
    return [finding for rule in _CONFIG_RULES for finding in unless_unknown(rule, subject)]


def check_cluster(subject: Subject) -> list[Finding]:
    found = [finding for rule in _CLUSTER_RULES for finding in unless_unknown(rule, subject)]
    return found + unless_unknown(_check_groups, subject)


def _check_groups(subject: Subject) -> Iterator[Finding]:
    for pods in subject.groups:
        yield from (finding for rule in _GROUP_RULES for finding in unless_unknown(rule, subject, pods))
