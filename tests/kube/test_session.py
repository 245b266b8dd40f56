import asyncio
import sys

import pytest

from rayserve_infra.findings import Refusal
from rayserve_infra.kube import session
from rayserve_infra.kube.api import ApiError, connect
from rayserve_infra.kube.credentials import Credentials

NEW_TOKEN = "import json, uuid; print(json.dumps({'status': {'token': uuid.uuid4().hex}}))"


def with_plugin(kube, script=NEW_TOKEN):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", script]}
    return session.Session(Credentials(kube.kubeconfig({"exec": plugin}), "fake"))


def side_by_side(shared, work, *rounds):
    """For each round of values, the result or the error of `work(api, value)`."""

    async def call(value, all_there):
        async with connect(shared) as api:
            await all_there.wait()
            return await work(api, value)

    async def calls(values):
        all_there = asyncio.Barrier(len(values))
        return await asyncio.gather(*(call(value, all_there) for value in values), return_exceptions=True)

    with asyncio.Runner() as runner:
        return [runner.run(calls(values)) for values in rounds]


async def get(api, path):
    return await api.get(path)


async def names(api, value):
    return [item["metadata"]["name"] for item in await api.labelled("/pods", "of", value)]


def test_calls_sign_in_once_and_once_more_when_the_token_expires(kube):
    kube.failures = {f"/{n}": [(401, {})] for n in range(5)}
    side_by_side(with_plugin(kube), get, ["/a"] * 5, ["/a"], list(kube.failures))
    assert (len(set(kube.tokens[:6])), len(set(kube.tokens))) == (1, 2)


def test_an_old_sign_in_is_not_handed_to_a_new_call(kube, monkeypatch):
    monkeypatch.setattr(session, "_FRESH_S", -1)
    side_by_side(with_plugin(kube), get, ["/a"], ["/a"])
    assert len(set(kube.tokens)) == 2


def test_a_sign_in_that_failed_is_tried_again(kube, tmp_path):
    fails_once = f"import os; p = {str(tmp_path / 'tried')!r}; assert os.path.exists(p) or os.mkdir(p); {NEW_TOKEN}"
    first, second = side_by_side(with_plugin(kube, fails_once), get, ["/a"] * 2, ["/a"])
    assert ([type(result) for result in first], second) == ([Refusal] * 2, [None])


@pytest.mark.parametrize(("calls", "requests"), [(1, 1), (2, 1), (120, 3)])
def test_calls_share_a_list_and_each_gets_its_own_items(kube, calls, requests):
    values = [str(n) for n in range(calls)]
    kube.objects["/pods"] = {"items": [{"metadata": {"name": f"pod-{n}", "labels": {"of": n}}} for n in [*values, "x"]]}
    own = [[f"pod-{value}"] for value in values]
    assert side_by_side(session.Session(kube.credentials), names, values, values) == [own, own]
    assert len(kube.tokens) == 2 * requests


def test_each_call_that_shares_a_list_gets_its_error(kube):
    kube.failures["/pods"] = [(403, {})]
    [results] = side_by_side(session.Session(kube.credentials), names, ["a", "b"])
    assert [(type(error), error.status) for error in results] == [(ApiError, 403)] * 2
