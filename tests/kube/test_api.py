import base64
import json
import os
import socket
import sys
import tempfile

import pytest

from rayserve_infra.kube.api import Api
from rayserve_infra.kube.credentials import Credentials
from tests.builders import refusal, write


def refused(kube, credentials):
    return refusal(lambda: kube.run(Api.get, "/a", credentials=credentials))[""]


def test_a_list_of_kubeconfigs_may_hold_missing_and_empty_files(kube, tmp_path, monkeypatch):
    write(tmp_path, {"real": kube.kubeconfig(), "empty": ""})
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(str(tmp_path / name) for name in ("none", "empty", "real")))
    kube.objects["/a"] = {"found": True}
    assert kube.run(Api.get, "/a", credentials=Credentials(context="fake")) == {"found": True}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_kubeconfig_as_windows_saves_it_reads_like_a_clean_one(kube, tmp_path, encoding):
    write(tmp_path, {"config": kube.kubeconfig().encode(encoding)})
    kube.objects["/a"] = {"found": True}
    assert kube.run(Api.get, "/a", credentials=Credentials(str(tmp_path / "config"), "fake")) == {"found": True}


def test_a_kubeconfigs_own_files_are_found_beside_it_and_left_in_place(kube, tmp_path):
    write(
        tmp_path, {"config": kube.kubeconfig({"tokenFile": "token", "client-key": "key"}), "token": "abc\n", "key": ""}
    )
    kube.run(Api.get, "/a", credentials=Credentials(str(tmp_path / "config"), "fake"))
    assert (kube.tokens, (tmp_path / "key").exists()) == (["Bearer abc"], True)


def test_an_unknown_context_lists_the_known_ones_and_calls_none(kube):
    assert refused(kube, Credentials(kube.kubeconfig(), "prod")).help == "set `context` to one of: fake"
    assert kube.tokens == []


@pytest.mark.parametrize("as_file", [False, True])
def test_a_broken_kubeconfig_is_not_quoted(kube, tmp_path, as_file):
    content = "users: [\n  token: hunter2: {"
    finding = refused(kube, Credentials(str(write(tmp_path, {"c": content}) / "c") if as_file else content, "fake"))
    assert finding.rule == "kubeconfig"
    assert "hunter2" not in str(finding)


def test_a_malformed_token_is_not_quoted(kube):
    assert "hunter2" not in str(refused(kube, Credentials(kube.kubeconfig({"token": "hunter2\nmore"}), "fake")))


def test_an_expired_token_is_fetched_again_from_the_exec_plugin(kube):
    script = "import json, uuid; print(json.dumps({'status': {'token': uuid.uuid4().hex}}))"
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", script]}
    kube.objects["/a"], kube.failures["/a"] = {"found": True}, [(401, {})]
    assert kube.run(Api.get, "/a", credentials=Credentials(kube.kubeconfig({"exec": plugin}), "fake")) == {
        "found": True
    }
    assert len(set(kube.tokens)) == 2


def test_an_embedded_key_is_not_left_in_the_temporary_folder(kube, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    user = dict.fromkeys(["client-key-data", "client-certificate-data"], base64.b64encode(b"not a key").decode())
    assert "cannot get credentials" in refused(kube, Credentials(kube.kubeconfig(user), "fake")).message
    assert list(tmp_path.iterdir()) == []


def test_a_cluster_that_is_down_is_named_by_its_context(kube):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        kubeconfig = json.loads(kube.kubeconfig())
        kubeconfig["clusters"][0]["cluster"]["server"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        finding = refused(kube, Credentials(json.dumps(kubeconfig), "fake"))
    assert "cannot reach the cluster of context fake" in finding.message
