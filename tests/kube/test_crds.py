import pytest

from rayserve_infra.kube.crds import CRDS, VERSION_ANNOTATION, apply_crds, crds_are_current
from tests.builders import refusal

NAMES = ["rayservices.ray.io", "rayclusters.ray.io", "rayjobs.ray.io"]


def crd(name, fields, stamp=None):
    properties = {f"field{n}": {"type": "integer", "maximum": 2147483647.0} for n in range(fields)}
    return {
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name, "annotations": {VERSION_ANNOTATION: stamp} if stamp else {}},
        "spec": {"versions": [{"storage": True, "schema": properties, "subresources": {"status": {}}}]},
    }


async def chart():
    return [{"kind": "Deployment", "metadata": {"name": "operator"}}, *(crd(name, 2) for name in NAMES)]


def test_a_new_cluster_gets_stamped_crds_with_whole_numbers(kube):
    assert not kube.run(crds_are_current, "1.8.0")
    kube.run(apply_crds, "1.8.0", chart)
    assert kube.written == [*NAMES[1:], NAMES[0]]
    assert type(kube.objects[f"{CRDS}/{NAMES[0]}"]["spec"]["versions"][0]["schema"]["field0"]["maximum"]) is int
    assert [kube.run(crds_are_current, version) for version in ("1.7.0", "1.8.0", "1.10.0")] == [True, True, False]


@pytest.mark.parametrize(
    ("fields", "stamp", "applied"),
    [(1, "1.7.0", True), (2, "1.10.0", False), (1, None, True), (2, None, True), (3, None, False), (3, "1.7.0", False)],
)
def test_crds_are_upgraded_and_never_downgraded_stamped_or_not(kube, fields, stamp, applied):
    kube.objects |= {f"{CRDS}/{name}": crd(name, fields, stamp) for name in NAMES}
    kept = kube.run(apply_crds, "1.8.0", chart)
    assert (len(kube.written), len(kept)) == ((3, 0) if applied else (0, 3))


def test_another_chart_is_refused(kube):
    async def other():
        return []

    assert "no RayService CRD" in refusal(kube.run, apply_crds, "1.8.0", other)[""].message
