"""Runs a program under Pulumi's own mocks, and keeps what it registered."""

import asyncio
import json
from dataclasses import dataclass

import pulumi
import pytest
import yaml
from pulumi.runtime import config, rpc
from pulumi.runtime.mocks import MockMonitor

from tests.builders import CHECKOUT


@dataclass
class Registered:
    type: str
    name: str
    inputs: dict
    request: object

    @property
    def needs(self):
        return {urn.split("::")[-1] for urn in self.request.dependencies}

    @property
    def provider(self):
        return self.request.provider.split("::")[-2]


class Mocks(pulumi.runtime.Mocks):
    def new_resource(self, args):
        state = dict(args.inputs)
        if args.typ == "kubernetes:core/v1:Secret":
            state["metadata"] = {**state["metadata"], "name": f"{args.name}-5f3a"}
        if args.typ == "pulumi:pulumi:StackReference":
            state["outputs"] = {"image": "registry.example.com/summarizer:1.4.0"}
        return f"{args.name}-id", state

    def call(self, args):
        raise AssertionError(f"unexpected call of {args.token}")


class Engine(MockMonitor):
    def __init__(self):
        super().__init__(Mocks())
        self.registered = []

    def RegisterResource(self, request):  # noqa: N802
        self.registered.append(
            Registered(request.type, request.name, rpc.deserialize_properties(request.object), request)
        )
        return super().RegisterResource(request)

    def run(self, program, preview=False):
        """Returns the program's result, with its Outputs resolved."""
        results = []
        loop = asyncio.new_event_loop()
        loop.set_exception_handler(lambda *_: None)  # Every Output repeats a refusal; the test sees the first.
        asyncio.set_event_loop(loop)
        try:
            pulumi.runtime.reset_options()
            pulumi.runtime.set_mocks(self.mocks, "project", "stack", preview, monitor=self)
            pulumi.runtime.test(lambda: pulumi.Output.from_input(program()).apply(results.append))()
        finally:
            # A refused program leaves registrations under way.
            while unfinished := asyncio.all_tasks(loop):
                loop.run_until_complete(asyncio.wait(unfinished))
            loop.run_until_complete(loop.shutdown_default_executor())
            loop.close()
        return results[0] if results else None

    def all(self, kind):
        return [resource for resource in self.registered if resource.type.endswith(f":{kind}")]

    def one(self, kind, name=None):
        [resource] = [resource for resource in self.all(kind) if name in (None, resource.name)]
        return resource


@pytest.fixture
def engine():
    return Engine()


@pytest.fixture
def stack_file(tmp_path, monkeypatch):
    """Hands a stack file to the program as the CLI would: in clear, with only whole keys marked as secret."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(CHECKOUT / "examples")
    (tmp_path / "Pulumi.yaml").write_text("stackConfigDir: stacks")
    (tmp_path / "stacks").mkdir()

    def use(text):
        (tmp_path / "stacks" / "Pulumi.stack.yaml").write_text(text)
        written = yaml.safe_load(text)["config"]
        clear = json.loads(json.dumps(written), object_hook=lambda value: value.get("secure", value))
        config.set_all_config(
            {key: value if isinstance(value, str) else json.dumps(value) for key, value in clear.items()},
            [key for key in written if written[key] != clear[key]],
        )

    yield use
    config.set_all_config({}, [])
