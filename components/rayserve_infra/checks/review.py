"""Running every check on a service or a stack."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rayserve_infra.checks.patches import check_patches
from rayserve_infra.checks.pools import check_pools
from rayserve_infra.checks.service import check_service
from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.manifests import placeholder
from rayserve_infra.manifests.chart import chart_source
from rayserve_infra.manifests.code import ShippedCode, pack
from rayserve_infra.spec.operator import OperatorSpec
from rayserve_infra.spec.service import ServiceSpec
from rayserve_infra.spec.stack import StackSpec


@dataclass
class Review:
    findings: list[Finding]
    code: dict[Path | str, ShippedCode] = field(default_factory=dict)
    """Checking a folder means packing it, so the result is kept."""


def review_service(service: ServiceSpec, operator: OperatorSpec | None = None) -> Review:
    review = Review(list(check_service(service, operator)))
    folders = {app.code: index for index, app in enumerate(service.applications) if app.code is not None}
    for folder, index in folders.items():
        location = ("applications", index, "code")
        try:
            code = review.code[folder] = pack(folder)
        except Refusal as refusal:
            review.findings += [finding.under(*location) for finding in refusal.findings]
            continue
        if code.withheld:
            message = f"not shipped, as they may hold secrets: {', '.join(code.withheld)}"
            help = "pass secrets through `env`; list these files in .rayignore to end this warning"
            review.findings.append(Finding("code-secret", location, message, help, "warning"))
    if not service.applications:
        review.code[placeholder.FOLDER] = placeholder.placeholder_code()
    if folders.keys() <= review.code.keys():
        review.findings += check_patches(service, review.code)
    return review


def check_stack(stack: StackSpec) -> Iterator[Finding]:
    try:
        chart_source(stack.operator)
    except Refusal as refusal:
        yield from (finding.under("operator") for finding in refusal.findings)
    yield from check_pools(stack)
    for service in stack.placed_services():
        yield from (found.under("services", service.name) for found in review_service(service, stack.operator).findings)
