"""`rayserve-infra render`."""

import argparse
import sys
from collections.abc import Iterator

import yaml

from rayserve_infra.checks.files import review_file
from rayserve_infra.checks.rules import RULES
from rayserve_infra.checks.service import Review
from rayserve_infra.cli.check import as_text
from rayserve_infra.findings import has_errors
from rayserve_infra.manifests.addresses import TOKEN_KEY, Addresses
from rayserve_infra.manifests.companions.budgets import disruption_budgets
from rayserve_infra.manifests.companions.objects import address_map, companion_objects
from rayserve_infra.manifests.companions.redis import PASSWORD_KEY
from rayserve_infra.manifests.pods.environment import deferred_variables
from rayserve_infra.manifests.pods.template import References
from rayserve_infra.manifests.ray_service import ray_service
from rayserve_infra.manifests.serve.config import GoSafeDumper
from rayserve_infra.manifests.serve.surge import with_surge
from rayserve_infra.spec.deferred import Pending, map_leaves
from rayserve_infra.spec.groups import SecretKey
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.service import ServiceSpec
from rayserve_infra.spec.stack import StackSpec


def run(options: argparse.Namespace) -> int:
    review = review_file(options.path)
    stack, unfilled = review.spec, [finding for finding in review.findings if finding.rule == "unfilled"]
    others = [finding for finding in review.findings if finding.rule != "unfilled"]
    versions = {finding.location for finding in unfilled if finding.location[2:] == ("ray_version",)}
    is_broken = any(finding.severity == "error" and not RULES[finding.rule].can_be_silenced for finding in others)
    # An unfilled version or zone can be rendered around.
    if stack is None or is_broken or any(at not in versions and at[2:3] != ("zones",) for at in review.lost):
        _say(*as_text(review.findings))
        return 1
    _say(*as_text(others), *(f"unfilled: {finding}" for finding in unfilled))
    _say(*(f"left out: {what}" for what in _left_out(stack)))
    objects = []
    for service in stack.placed_services():
        has_version = ("services", service.name, "ray_version") not in versions
        objects += _objects(stack, service, review.services[service.name], has_version)
    plain = map_leaves(objects, lambda _, value: value.shown if isinstance(value, Pending) else value)
    yaml.dump_all(plain, sys.stdout, _Dumper, explicit_start=True, sort_keys=False, allow_unicode=True, width=1000)
    return int(has_errors(others))


def _say(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr)


def _secret_names(service: ServiceSpec) -> tuple[str | None, str]:
    """A scraper needs a token that stays the same."""
    is_kept = service.auth.token is not None or service.monitoring
    return f"{service.name}-own-token" if is_kept else None, f"{service.name}-env"


def _objects(stack: StackSpec, service: ServiceSpec, review: Review, has_version: bool) -> list[Json]:
    token, env = _secret_names(service)
    references = References(review.code, token, env, f"{service.name}-redis", stack.registry)
    manifest = ray_service(with_surge(service, review.surges), references)
    cluster = manifest["spec"]["rayClusterConfig"]
    if not has_version:
        cluster["rayVersion"] = "<fill: the version of Ray>"
    auth = cluster.get("authOptions", {})
    if auth.get("secretName", "") is None:
        del auth["secretName"]
    at = Addresses(service, map_leaves(service.namespace, lambda _, name: getattr(name, "shown", name)))
    parts = companion_objects(service, references, stack.operator, [])
    return [*parts, manifest, *disruption_budgets(service, review.busy_pods), address_map(service, at.variables)]


def _left_out(stack: StackSpec) -> Iterator[str]:
    if stack.operator.install:
        yield "the KubeRay operator and its CRDs"
    for name, pool in stack.pools.items():
        if pool.kind != "reference":
            yield f"the pool `{name}` ({pool.kind}), whose nodes need the labels and taints that the pods name"
    services = stack.placed_services()
    for namespace in sorted({s.namespace for s in services if isinstance(s.namespace, str)} - {"default"}):
        yield f"the namespace {namespace}"
    for service in services:
        token, env = _secret_names(service)
        if keys := ", ".join(deferred_variables(service)):
            yield f"the Secret {env}; make it with the keys {keys}"
        redis = service.fault_tolerance
        if redis and (redis.deploys_redis or not isinstance(redis.password, SecretKey | None)):
            yield f"the Secret {service.name}-redis; make it with the key {PASSWORD_KEY}"
        if service.network_policy and service.network_policy.api_server is None:
            yield f"the API server's addresses in the network policy of `{service.name}`"
        if service.uses_token:
            yield (
                f"the Secret {token}; make it with the key {TOKEN_KEY}"
                if token
                else f"the token of `{service.name}`; KubeRay will make a new one for each Ray cluster"
            )


class _Dumper(GoSafeDumper):
    """Writes the Serve config as a block, so that a review shows its lines."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        is_block = text.count("\n") > 1 and text.endswith("\n") and text.replace("\n", "").isprintable()
        return (
            self.represent_scalar("tag:yaml.org,2002:str", text, style="|")
            if is_block
            else super().represent_text(text)
        )


_Dumper.add_representer(str, _Dumper.represent_text)
