import pytest

from rayserve_infra.kube import preflight
from rayserve_infra.manifests.ownership import OWNER_LABEL
from tests.builders import refusal

DEPLOYMENTS = "/apis/apps/v1/deployments"
PODS = "/api/v1/pods"


def owned_by(owner, **labels):
    return {"metadata": {"name": "op", "namespace": "ns", "labels": labels | ({OWNER_LABEL: owner} if owner else {})}}


@pytest.mark.parametrize(("owner", "named"), [("p.dev", "the stack p.dev"), (None, "someone else")])
@pytest.mark.parametrize(("path", "label"), [(DEPLOYMENTS, "name"), (DEPLOYMENTS, "component"), (PODS, "component")])
def test_only_our_own_operator_may_be_there_however_it_was_installed(kube, path, label, owner, named):
    labels = {f"app.kubernetes.io/{label}": "kuberay-operator"}
    kube.objects[path] = {"items": [owned_by("p.prod", **labels), owned_by(owner, app="unrelated")]}
    kube.run(preflight.refuse_second_operator, "p.prod")
    kube.objects[path] = {"items": [owned_by(owner, **labels)]}
    assert named in refusal(kube.run, preflight.refuse_second_operator, "p.prod")[""].message


def test_skipping_the_install_needs_someone_elses_kuberay(kube):
    assert refusal(kube.run, preflight.require_operator, "p.prod")[""].rule == "no-operator"
    kube.objects["/apis/ray.io/v1"] = {}
    assert kube.run(preflight.require_operator, "p.prod").severity == "warning"
    kube.objects[DEPLOYMENTS] = {"items": [owned_by("p.dev", **{"app.kubernetes.io/name": "kuberay-operator"})]}
    assert kube.run(preflight.require_operator, "p.prod") is None
    assert refusal(kube.run, preflight.require_operator, "p.dev")[""].rule == "operator-owned"


def test_a_team_with_rights_in_its_namespace_alone_is_let_through(kube):
    kube.objects["/apis/ray.io/v1"] = {}
    kube.failures = {path: [(403, {})] for path in (DEPLOYMENTS, "/api/v1/namespaces/ml")}
    assert kube.run(preflight.require_operator, "p.prod") is None
    assert kube.run(preflight.require_foreign_namespace, "ml", "p.prod", "create_namespaces") is None


@pytest.mark.parametrize(
    ("namespace", "check", "rule"),
    [
        (owned_by(None), preflight.refuse_foreign_namespace, "namespace-taken"),
        (owned_by("p.dev"), preflight.refuse_foreign_namespace, "namespace-taken"),
        (owned_by("p.prod"), preflight.require_foreign_namespace, "namespace-owned"),
        (None, preflight.require_foreign_namespace, "no-namespace"),
    ],
)
def test_a_namespace_is_never_taken_over_or_dropped_by_accident(kube, namespace, check, rule):
    if namespace:
        kube.objects["/api/v1/namespaces/ml"] = namespace
    assert refusal(kube.run, check, "ml", "p.prod", "create_namespaces")[""].rule == rule
    [other] = {preflight.refuse_foreign_namespace, preflight.require_foreign_namespace} - {check}
    kube.run(other, "ml", "p.prod", "create_namespaces")
