import json
import os
import select
import socket

import pytest

from sandbox.cluster.control import LocalCluster
from sandbox.parts.neighbours import NEIGHBOURS, OLD_KUBERAY, operator_images
from sandbox.project import Project
from sandbox.system import locked
from tests.e2e.live import Live
from tests.e2e.on_call import OnCall
from tests.e2e.trial import Trial


@pytest.fixture(scope="session")
def decoy():
    """Stands for the cluster of the current context, which nothing may call."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener


@pytest.fixture(scope="session")
def live(decoy):
    cluster = LocalCluster("e2e")
    with locked("e2e"):
        cluster.stop()
        try:
            cluster.start(NEIGHBOURS, *[operator_images(OLD_KUBERAY)] * bool(os.environ.get("UPGRADE")))
            current = cluster.folder / "current-kubeconfig"
            current.write_text(json.dumps(kubeconfig_for(decoy)))
            project = Project(cluster.project_folder, None)
            project.env["KUBECONFIG"] = f"{current}{os.pathsep}{cluster.kubeconfig}"
            session = Live(project, cluster.kubeconfig)
            session.start_client()
            yield session
        finally:
            if not os.environ.get("KEEP_CLUSTER"):
                cluster.stop()


@pytest.fixture(scope="session")
def trial(live):
    """It takes the dev stack's place, so its tests come last. Each leaves it serving."""
    service = Trial(live)
    service.start_registry()
    service.up()
    return service


@pytest.fixture(scope="session")
def on_call(trial, tmp_path_factory):
    """It takes the trial service's place in turn, so its tests come after that one's."""
    service = OnCall(trial, tmp_path_factory.mktemp("on-call"))
    service.start()
    return service


@pytest.fixture(autouse=True)
def current_context_is_left_alone(live, decoy):
    assert live.shell("kubectl config current-context").strip() == "decoy"
    yield
    callers, _, _ = select.select([decoy], [], [], 0)
    assert not callers, "something connected to the current context's cluster"


def kubeconfig_for(listener):
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "decoy",
        "contexts": [{"name": "decoy", "context": {"cluster": "decoy", "user": "decoy"}}],
        "clusters": [{"name": "decoy", "cluster": {"server": f"https://127.0.0.1:{listener.getsockname()[1]}"}}],
        "users": [{"name": "decoy", "user": {"token": "unused"}}],
    }
