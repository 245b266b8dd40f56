"""`diagnose` against an API server that holds a recorded snapshot."""

import base64

import pytest

from rayserve_infra import cli
from rayserve_infra.rollout import diagnosis, wait
from tests.rollout.recorded import GOAL, recorded


@pytest.fixture
def diagnose(kube, capsys, monkeypatch):
    monkeypatch.setattr(diagnosis, "SETTLE_S", -1)
    monkeypatch.setattr(wait, "POLL_S", 0)

    def run(snapshot, name="trial", ray=None):
        kube.objects |= {
            GOAL.ray("rayservices"): {"items": [snapshot.service]},
            GOAL.ray("rayservices/trial"): snapshot.service,
            GOAL.ray("rayclusters"): {"items": snapshot.clusters},
            GOAL.core("pods"): {"items": snapshot.pods},
            GOAL.core("services"): {"items": list(snapshot.services.values())},
            GOAL.core("services/http:trial-serve-svc:serve/proxy/-/routes"): {"/": "app"},
        }
        for cluster in snapshot.clusters:
            path = GOAL.dashboard(cluster["metadata"]["name"])
            kube.objects[path] = (snapshot if cluster == snapshot.newest else recorded("serving")).serve or {}
            kube.failures[path] = [ray] * 9 if ray else []
        kube.now = snapshot.now + 10
        code = cli.main(["diagnose", name, "-n", "ray-dev", "--kubeconfig", kube.kubeconfig(), "--context", "fake"])
        assert kube.written == []
        return code, "".join(capsys.readouterr())

    return run


def test_a_serving_service(diagnose):
    code, said = diagnose(recorded("serving"))
    assert (code, said.startswith("ray-dev/trial: serving app from")) == (0, True)


def test_a_rollout_under_way(diagnose):
    code, said = diagnose(recorded("loading"))
    assert (code, "loads the model" in said) == (3, True)


def test_a_fault_with_what_it_leaves_and_none_of_the_pods_secrets(diagnose, kube):
    snapshot = recorded("no-bash")
    snapshot.pods[0]["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": "keys"}}]
    kube.objects[GOAL.core("secrets/keys")] = {"data": {"KEY": base64.b64encode(b"OCI runtime").decode()}}
    code, said = diagnose(snapshot)
    assert (code, "needs `bash`" in said, "[secret] create failed" in said) == (1, True, True)
    assert "traffic: the old version is still serving `app`" in said
    assert "GPUs: this attempt still holds 1 on gpu-node" in said


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ((403, {"message": 'cannot get resource "services/proxy"'}), 0),
        ((503, {"message": "error trying to reach service: dial tcp 10.0.0.1:8265: i/o timeout"}), 3),
        ((503, {"message": "error trying to reach service: connection refused"}), 3),
        ((403, {"message": "Forbidden: invalid token"}), 3),
    ],
)
def test_the_status_decides_at_once_only_without_the_right(diagnose, reply, code):
    found, said = diagnose(recorded("serving"), ray=reply)
    assert (found, "by its status" in said) == (code, code == 0)


def test_an_unknown_name_lists_the_known_ones(diagnose):
    code, said = diagnose(recorded("serving"), "trail")
    assert (code, "pick one of: trial" in said) == (2, True)
