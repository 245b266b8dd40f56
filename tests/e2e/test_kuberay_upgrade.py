"""From the former KubeRay to today's under a live service, which has a Redis of its own. Only in `make upgrade`."""

import os
from hashlib import sha256

import pytest

from rayserve_infra.kube.crds import VERSION_ANNOTATION
from sandbox.parts.builds import KUBERAY_VERSION
from sandbox.parts.chart import chart_part
from sandbox.parts.images import operator_image
from sandbox.parts.neighbours import OLD_KUBERAY
from sandbox.system import wait_for
from tests.e2e.neighbours import named, served
from tests.e2e.traffic import steady_requests
from tests.e2e.trial import NAMESPACE, URL, Trial, model

pytestmark = pytest.mark.skipif(not os.environ.get("UPGRADE"), reason="it compiles a second operator")
PASSWORD = "a-redis-password-93be1a"
OWN_REDIS = {"fault_tolerance": {"redis_address": "redis.default.svc:6379", "username": "ray"}}
OWN_REDIS["fault_tolerance"]["password"] = {"secret": "redis", "key": "password"}


def kuberay(version):
    return {"rayserve:operator": {"chart": str(chart_part(version).get()), "image": operator_image(version)}}


@pytest.fixture
def old(live):
    """A service on the former KubeRay. Newer CRDs would be kept, so they go first."""
    trial = Trial(live)
    live.kubectl("delete", "--ignore-not-found", *(f"crd/ray{kind}s.ray.io" for kind in ("cluster", "service", "job")))
    live.kubectl("delete", "--ignore-not-found", "crd/raycronjobs.ray.io")
    users = f"--user default off --user ray on '#{sha256(PASSWORD.encode()).hexdigest()}' '~*' '&*' +@all"
    live.apply(*served("redis", f"redis-server --dir /tmp --protected-mode no {users}", {6379: 6379}))
    live.apply(named("Namespace", NAMESPACE), named("Secret", "redis", NAMESPACE, stringData={"password": PASSWORD}))

    def up(version, *edits):
        return trial.up(OWN_REDIS, *edits, stack=kuberay(version) | {"rayserve:create_namespaces": False})

    up(OLD_KUBERAY)
    yield trial, up
    live.destroy("dev")


def stamp(live):
    return live.get("crd", "rayservices.ray.io")["metadata"]["annotations"][VERSION_ANNOTATION]


def test_the_crds_follow_no_ray_pod_restarts_and_a_serve_edit_is_served(live, old, tmp_path):
    trial, up = old

    def pods():
        statuses = {pod["metadata"]["uid"]: pod["status"]["containerStatuses"] for pod in trial.get("pods")["items"]}
        return {uid: [container["restartCount"] for container in found] for uid, found in statuses.items()}

    before, schema = pods(), live.get("crd", "rayservices.ray.io")["spec"]
    assert stamp(live) == OLD_KUBERAY
    with steady_requests(live, URL, tmp_path / "replies"):
        up(KUBERAY_VERSION, model(user_config="edited"))
        assert trial.ask()["config"] == "edited"

        def version():
            return trial.get("rayclusters")["items"][0]["metadata"]["annotations"]["ray.io/kuberay-version"]

        wait_for("the new operator to take the cluster on", lambda: KUBERAY_VERSION in version(), 90)
    assert "LOST" not in (tmp_path / "replies").read_text()
    assert (stamp(live), pods()) == (KUBERAY_VERSION, before)
    assert live.get("crd", "rayservices.ray.io")["spec"] != schema
    live.assert_hidden(PASSWORD)


def test_an_edit_to_the_pods_in_the_same_run_is_not_swallowed(old):
    trial, up = old
    up(KUBERAY_VERSION, {"env": {"EDITION": "next"}})
    assert trial.ask()["edition"] == "next"
