"""`rayserve-infra images`."""

import argparse
import sys

from rayserve_infra.checks.files import review_file
from rayserve_infra.cli.check import as_text
from rayserve_infra.manifests.chart import operator_image
from rayserve_infra.manifests.companions.objects import companion_objects
from rayserve_infra.manifests.images import images_in, in_mirror
from rayserve_infra.manifests.pods.template import References
from rayserve_infra.manifests.pools.device_plugin import PLUGIN_IMAGE
from rayserve_infra.manifests.ray_service import ray_service
from rayserve_infra.manifests.serve.placeholder import without_applications
from rayserve_infra.spec.stack import StackSpec


def run(options: argparse.Namespace) -> int:
    review = review_file(options.path)
    errors = [finding for finding in review.findings if finding.severity == "error"]
    for line in as_text(errors):
        print(line, file=sys.stderr)
    if review.spec is None or any(finding.rule in ("bad-patch", "chart-path") for finding in errors):
        return 1
    for image in sorted({image for image in _images(review.spec) if isinstance(image, str)}):
        pulled = in_mirror(image, review.spec.registry)
        print(*[image] * options.sources, getattr(pulled, "shown", pulled))
    return int(bool(errors))


def _images(stack: StackSpec) -> list[object]:
    objects = [
        manifest
        for service in map(without_applications, stack.placed_services())
        for manifest in (ray_service(service, References()), *companion_objects(service, References()))
    ]
    plugin = [PLUGIN_IMAGE] * any(getattr(pool, "plugin", None) for pool in stack.pools.values())
    operator = [operator_image(stack.operator)] if stack.operator.install else []
    return [*images_in(objects), *plugin, *operator]
