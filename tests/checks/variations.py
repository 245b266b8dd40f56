"""Stacks drawn at random from the rules' cases, with some values swapped, for properties to hold on."""

import random

from rayserve_infra.checks.review import review_settings
from rayserve_infra.findings import has_errors
from rayserve_infra.manifests.pods.template import References
from rayserve_infra.manifests.ray_service import ray_service
from rayserve_infra.spec.deferred import Pending, is_deferred, item_at, leaves, map_leaves
from rayserve_infra.spec.service import Checks
from tests.checks.cases import CASES
from tests.checks.stacks import settings
from tests.every_field import EVERY_FIELD

EDITS = [
    [*shared, edit]
    for rule, cases in CASES.items()
    if rule != "fit-undecided"
    for shared, *edits in cases
    for edit in edits
]
# Has room for the replicas of EVERY_FIELD.
ROOMY = {"name": "w", "cpu": 8, "gpus": 4, "resources": {"a": 9}, "labels": {"a": "b"}}
VALUES = [
    *(None, True, False, 0, 1, -1, 2, 0.5, 1e-9, 2**31, 10**30, 1e300, float("nan"), Pending(), Pending(secret=True)),
    *("", " ", "1", "0", "1Gi", "auto", "a", "A b", "a" * 300, "/", "a:b", "$(id)", "a\nb", "ü", "<fill: a>", "s3://["),
    *([], {}, [None], [[]], [{}], ["a"], {"a": "b"}, {"a": 1}, {"name": "a"}, [{"name": "a"}], {"spec": None}),
]


def stacks(seed, count):
    draw = random.Random(seed)
    for _ in range(count):
        edits = [edit for chosen in draw.sample(EDITS, draw.randint(1, 2)) for edit in chosen]
        stack = (
            settings(*edits)
            if draw.random() < 0.75
            else settings({"applications": []}, EVERY_FIELD, {"workers": [ROOMY]})
        )
        stack = map_leaves(stack, lambda _, value: value)
        for _ in range(draw.randint(0, 2)):
            at, _ = draw.choice(list(leaves(stack)))
            at = at if draw.random() < 0.7 else at[: draw.randint(1, len(at))]
            item_at(stack, at[:-1])[at[-1]] = map_leaves(draw.choice(VALUES), lambda _, value: value)
        yield stack


def passing_manifests(seed, count):
    """Of the services that the checks let through and that have no unknown value."""
    for stack in stacks(seed, count):
        review = review_settings(stack, Checks())
        is_doubted = {"extra-unknown", "version-unsupported"} & {finding.rule for finding in review.findings}
        if not (has_errors(review.findings) or is_doubted):
            for service in review.spec.placed_services():
                manifest = ray_service(service, References(review.services[service.name].code, "token", "env"))
                if not any(is_deferred(value) for _, value in leaves(manifest)):
                    yield service, manifest
