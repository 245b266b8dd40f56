"""A pool's labels and taints on existing nodes, as a dynamic resource.

A `NodePatch` would own the whole list of taints, and `destroy` does not run the program, so neither will do.
Users' state names this module and `NodeMarksProvider`: both must stay importable here.
"""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from pulumi import dynamic
from pulumi.output import contains_unknowns

from rayserve_infra.findings import Refusal
from rayserve_infra.kube.api import Api, connect
from rayserve_infra.kube.credentials import Credentials
from rayserve_infra.kube.nodes import edit_node, read_node
from rayserve_infra.manifests.pools.node_marks import Marks, marking, unmarking
from rayserve_infra.resources.reporting import refusals_end_the_step

Props = dict[str, Any]
T = TypeVar("T")


class NodeMarks(dynamic.Resource, module="rayserve-infra", name="NodeMarks"):
    pass


class NodeMarksProvider(dynamic.ResourceProvider):
    serialize_as_secret_always = False

    def check(self, _olds: Props, _news: Props) -> dynamic.CheckResult:
        try:
            _needs_edit("", _olds, _news)
        except Refusal as refusal:
            return dynamic.CheckResult(_news, [dynamic.CheckFailure("nodes", str(refusal))])
        return dynamic.CheckResult(_news, [])

    def diff(self, _id: str, _olds: Props, _news: Props) -> dynamic.DiffResult:
        # Looking at the nodes means that a taint removed by hand comes back with the next `up`.
        return dynamic.DiffResult(changes=_settings(_olds) != _settings(_news) or _needs_edit(_id, _olds, _news))

    def create(self, props: Props) -> dynamic.CreateResult:
        holder = uuid.uuid4().hex
        _mark(holder, props, None)
        return dynamic.CreateResult(holder, props)

    def update(self, _id: str, _olds: Props, _news: Props) -> dynamic.UpdateResult:
        if _olds.get("context") != _news.get("context"):
            with suppress(Refusal):  # The former cluster may be gone.
                _unmark(_id, _olds, _olds["nodes"])
        _mark(_id, _news, _olds["owner"])
        _unmark(_id, _news, set(_olds["nodes"]) - set(_news["nodes"]))
        return dynamic.UpdateResult(_news)

    def delete(self, _id: str, _props: Props) -> None:
        _unmark(_id, _props, _props["nodes"])


def _settings(props: Props) -> Props:
    return {key: value for key, value in props.items() if value is not None and not key.startswith("__")}


def _marks(holder: str, props: Props) -> Marks:
    return Marks(holder, props["owner"], props["pool"], props["labels"], props.get("taints", []))


def _each_node(props: Props, nodes: Iterable[str], work: Callable[[Api, str], Awaitable[T]]) -> list[T]:
    async def run() -> list[T]:
        async with connect(Credentials(props.get("kubeconfig"), props.get("context"))) as api:
            return [await work(api, node) for node in nodes]

    with refusals_end_the_step():
        return asyncio.run(run())


def _needs_edit(holder: str, olds: Props, news: Props) -> bool:
    """Raises a refusal if a node is missing, or cannot take the marks."""
    if contains_unknowns(news):
        return True

    async def differs(api: Api, name: str) -> bool:
        return marking(await read_node(api, name), _marks(holder, news), olds.get("owner")) is not None

    return any(_each_node(news, news["nodes"], differs))


def _mark(holder: str, props: Props, former_owner: str | None) -> None:
    marks = _marks(holder, props)
    _each_node(props, props["nodes"], lambda api, name: edit_node(api, name, lambda n: marking(n, marks, former_owner)))


def _unmark(holder: str, props: Props, nodes: Iterable[str]) -> None:
    _each_node(props, nodes, lambda api, name: edit_node(api, name, lambda node: unmarking(node, holder)))
