import ast
import errno
import hashlib
import json
from pathlib import Path

import pytest

from rayserve_infra.in_pod import download
from tests.in_pod.pod import Pod
from tests.in_pod.web import Reply, Web, redirect

WEIGHTS = bytes(range(256)) * 40
SHA256 = hashlib.sha256(WEIGHTS).hexdigest()
COMMIT = "c" * 40
FILES = f"/acme/bert/resolve/{COMMIT}"
TREE = f"/api/models/acme/bert/tree/{COMMIT}?recursive=true"
# What `git hash-object` prints for "{}".
CONFIG = {"type": "file", "path": "config.json", "oid": "9e26dfeeb6e641a33dae4961196235bdb965b21b"}
MODEL = {"type": "file", "path": "onnx/model.onnx", "oid": "0" * 40, "lfs": {"oid": SHA256}}


@pytest.fixture
def web():
    with Web() as server:
        yield server


@pytest.fixture
def hub(web):
    first = [CONFIG, {"type": "directory", "path": "onnx"}]
    web.serve(TREE, Reply(json.dumps(first).encode(), headers={"Link": f'<{web.url}{TREE}&cursor=2>; rel="next"'}))
    web.serve(f"{TREE}&cursor=2", Reply(json.dumps([MODEL]).encode()))
    web.serve(f"{FILES}/config.json", Reply(b"{}"))
    web.serve(f"{FILES}/onnx/model.onnx", Reply(WEIGHTS))
    return web


def from_hub(folder, hub, revision=COMMIT, **settings):
    return Pod(folder, source=f"hf://acme/bert@{revision}", endpoint=hub.url, **settings)


def from_web(folder, web, *replies, **settings):
    return Pod(folder, source=web.serve("/v1/w.bin", *replies), sha256=SHA256, **settings)


@pytest.mark.parametrize("script", sorted(Path(download.__file__).parent.glob("*.py")), ids=lambda path: path.name)
def test_a_script_is_python_3_9_and_needs_no_library(script):
    tree = ast.parse(script.read_text(), feature_version=(3, 9))
    assert not [node for node in ast.walk(tree) if "rayserve" in (getattr(node, "module", None) or "")]


@pytest.mark.parametrize(
    ("include", "names"),
    [([], {"config.json", "onnx/model.onnx"}), (["*.onnx"], {"onnx/model.onnx"}), (["onnx/"], {"onnx/model.onnx"})],
)
def test_a_repository_is_listed_page_by_page(tmp_path, hub, include, names):
    pod = from_hub(tmp_path, hub, include=include)
    pod.prepare()
    assert set(pod.files()) == names
    assert pod.files()["onnx/model.onnx"] == WEIGHTS


def test_exact_names_need_only_a_file_server_and_are_fetched_once(tmp_path, web):
    web.serve(f"{FILES}/a%20%24%28PATH%29.txt", Reply(b"a", headers={"ETag": f'"{"0" * 40}"'}))
    pod = from_hub(tmp_path, web, include=["a $(PATH).txt"])
    pod.prepare()
    pod.prepare()
    assert pod.files() == {"a $(PATH).txt": b"a"}
    assert len(web.requests) == 1


@pytest.mark.parametrize(
    "reply", [Reply(b"newer", headers={"X-Repo-Commit": COMMIT}), redirect("/storage", {"X-Repo-Commit": COMMIT})]
)
def test_a_branch_is_read_at_one_commit(tmp_path, hub, reply):
    hub.serve("/acme/bert/resolve/refs%2Fpr%2F1/config.json", reply)
    pod = from_hub(tmp_path, hub, "refs/pr/1", include=["config.json", "onnx/model.onnx"])
    assert COMMIT in pod.prepare()
    assert pod.files() == {"config.json": b"{}", "onnx/model.onnx": WEIGHTS}


def test_a_pattern_that_matches_nothing_is_an_error(tmp_path, hub):
    assert "no file that matches `*.gguf`" in from_hub(tmp_path, hub, include=["*.json", "*.gguf"]).failure()


def test_a_page_in_place_of_the_list_is_an_error(tmp_path, hub):
    hub.serve(TREE, Reply(b"<html>Sign in</html>"))
    assert "does not give a list of files" in from_hub(tmp_path, hub).failure()


@pytest.mark.parametrize("name", ["config.json", "onnx/model.onnx"])
def test_a_file_is_held_against_the_list(tmp_path, hub, name):
    hub.serve(f"{FILES}/{name}", Reply(b"other"))
    pod = from_hub(tmp_path, hub)
    assert f"{name} has the checksum" in pod.failure()
    assert name not in pod.files()


def test_a_named_file_is_held_against_the_hubs_header(tmp_path, web):
    facts = {"X-Repo-Commit": COMMIT, "X-Linked-Etag": f'"{SHA256}"'}
    web.serve(f"{FILES}/w.bin", redirect(web.serve("/cdn", Reply(b"other")), facts))
    assert f"not {SHA256}" in from_hub(tmp_path, web, include=["w.bin"]).failure()


@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "{folder}/outside"])
def test_a_listed_name_cannot_leave_the_folder(tmp_path, hub, name):
    hub.serve(TREE, Reply(json.dumps([CONFIG | {"path": name.format(folder=tmp_path)}]).encode()))
    assert "is not the name of a file inside" in from_hub(tmp_path, hub).failure()
    assert not (tmp_path / "outside").exists()


def test_the_token_goes_to_the_hub_alone(tmp_path, hub):
    with Web() as cdn:
        hub.serve(f"{FILES}/w.bin", redirect("/moved"))
        hub.serve("/moved", redirect(cdn.serve("/blob?Signature=hush", Reply(WEIGHTS))))
        pod = from_hub(tmp_path, hub, include=["w.bin"], env={"HF_TOKEN": "hush\n"})
        assert "hush" not in pod.prepare()
    assert (hub.sent("Authorization"), cdn.sent("Authorization")) == (["Bearer hush"] * 2, [None])
    assert pod.files() == {"w.bin": WEIGHTS}


def test_an_http_source_gets_its_own_header(tmp_path, web):
    pod = from_web(tmp_path, web, Reply(WEIGHTS), env={"HF_TOKEN": "other", "HTTP_AUTHORIZATION": "Basic hush"})
    pod.prepare()
    pod.prepare()
    assert pod.files() == {"w.bin": WEIGHTS}
    assert web.sent("Authorization") == ["Basic hush"]


def test_a_malformed_token_is_not_shown(tmp_path, hub):
    log = from_hub(tmp_path, hub, env={"HF_TOKEN": "hush\nhush"}).failure()
    assert "HF_TOKEN cannot be sent" in log
    assert "hush" not in log


def test_a_proxy_in_the_services_env_is_used(tmp_path, web):
    with Web() as proxy:
        proxy.serve(f"{web.url}/v1/w.bin", Reply(WEIGHTS))
        pod = from_web(tmp_path, web, Reply(status=403), env={"HTTP_PROXY": proxy.url})
        pod.prepare()
    assert pod.files() == {"w.bin": WEIGHTS}


@pytest.mark.parametrize(
    ("reply", "env", "advice"),
    [
        (Reply(status=401), {}, "give a `secret` with the key HF_TOKEN"),
        (Reply(status=403), {"HF_TOKEN": "hush"}, "check that HF_TOKEN is valid"),
        (Reply(status=403, headers={"X-Error-Code": "GatedRepo"}), {}, "accepted this model's terms"),
        (Reply(status=404), {}, "check the names"),
        (redirect("file:///nowhere"), {}, "away from HTTP"),
    ],
)
def test_a_refusal_is_explained_and_not_retried(tmp_path, web, reply, env, advice):
    web.serve(TREE, reply)
    log = from_hub(tmp_path, web, env=env).failure()
    assert advice in log
    assert "hush" not in log
    assert len(web.requests) == 1


def test_a_wrong_checksum_leaves_no_file(tmp_path, web):
    pod = from_web(tmp_path, web, Reply(b"other"))
    assert f"has the checksum {hashlib.sha256(b'other').hexdigest()}, not {SHA256}" in pod.failure()
    assert pod.files() == {}


class TestSetbacks:
    @pytest.fixture
    def pauses(self, monkeypatch):
        taken = []
        monkeypatch.setattr(download.time, "sleep", taken.append)
        monkeypatch.setenv("no_proxy", "*")
        return taken

    @pytest.fixture
    def fetch(self, tmp_path, web, pauses):
        def fetch(*replies, digest=SHA256):
            file = download.File("w.bin", web.serve("/w.bin", *replies), digest)
            download.fetch(download.Server(web.url, "HTTP_AUTHORIZATION"), file, tmp_path, fixed=True)
            return {file.name: file.read_bytes() for file in tmp_path.iterdir()}

        return fetch

    def test_a_cut_download_resumes_for_as_long_as_it_advances(self, fetch, web):
        assert fetch(Reply(WEIGHTS, cut_at=1000)) == {"w.bin": WEIGHTS}
        assert web.sent("Range") == [None, *(f"bytes={start}-" for start in range(1000, len(WEIGHTS), 1000))]

    def test_it_starts_again_where_the_server_cannot_resume(self, fetch):
        assert fetch(Reply(WEIGHTS, cut_at=1000), Reply(WEIGHTS, ranges=False)) == {"w.bin": WEIGHTS}

    def test_it_starts_again_where_no_digest_could_check_the_join(self, fetch, web):
        assert fetch(Reply(b"old" * 999, cut_at=1000), Reply(WEIGHTS), digest="") == {"w.bin": WEIGHTS}
        assert web.sent("Range") == [None, None]

    @pytest.mark.parametrize("size", [1000, 20000])
    def test_it_starts_again_after_a_bad_join(self, fetch, size):
        assert fetch(Reply(b"x" * 30000, cut_at=size), Reply(WEIGHTS)) == {"w.bin": WEIGHTS}

    def test_a_busy_server_sets_the_pause(self, fetch, pauses):
        busy = [Reply(status=429, headers={"Retry-After": wait}) for wait in ("30", "9999", "soon")]
        assert fetch(*busy, Reply(WEIGHTS)) == {"w.bin": WEIGHTS}
        assert pauses == [30, 120, 4]

    @pytest.mark.parametrize("reply", [Reply(status=503), Reply(WEIGHTS, cut_at=10, ranges=False)])
    def test_it_gives_up(self, fetch, pauses, reply):
        with pytest.raises(download.Failure, match="in 6 tries"):
            fetch(reply)
        assert pauses == [1, 2, 4, 8, 16]

    def test_a_full_disk_is_not_retried(self, pauses):
        def write():
            raise OSError(errno.ENOSPC, "No space left on device")

        with pytest.raises(download.Failure, match="no room"):
            download.retried("https://example.com/w.bin", write)
        assert pauses == []
