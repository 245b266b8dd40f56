"""`rayserve-infra schema`: the JSON Schema of a stack file, from the models."""

import argparse
import ast
import inspect
import json
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from rayserve_infra.spec.model import Json, Model
from rayserve_infra.spec.stack import StackSpec
from rayserve_infra.spec.stack_file import PREFIX


def run(_: argparse.Namespace) -> int:
    print(schema_text(), end="")
    return 0


def schema_text() -> str:
    return json.dumps(_stack_file_schema(), indent=1) + "\n"


def _stack_file_schema() -> Json:
    stack = StackSpec.model_json_schema(schema_generator=_Generator)
    definitions = stack["$defs"]
    pools = [
        choice["$ref"].rpartition("/")[2] for choice in stack["properties"]["pools"]["additionalProperties"]["oneOf"]
    ]
    for name in ("ServiceSpec", *pools):
        # The key is the name, and a pool's kind has a default only in Python.
        required = [key for key in definitions[name]["required"] if key != "name"]
        definitions[name]["required"] = required + ["kind"] * (name in pools and "kind" not in required)
        del definitions[name]["properties"]["name"]
    config = {
        "type": "object",
        "properties": {PREFIX + key: schema for key, schema in stack["properties"].items()},
        "propertyNames": {
            "anyOf": [{"not": {"pattern": f"^{PREFIX}"}}, {"enum": [PREFIX + key for key in stack["properties"]]}]
        },
    }
    return {
        "$schema": _Generator.schema_dialect,
        "title": "A stack file of rayserve-infra",
        "type": "object",
        "properties": {"config": config},
        "$defs": definitions,
    }


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> Json:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Json:
        """`null` is the same as leaving a key out."""
        inner = {key: value for key, value in super().default_schema(schema).items() if value is not None}
        if isinstance(inner.get("type"), str) and not {"enum", "const"} & inner.keys():
            return inner | {"type": [inner["type"], "null"]}
        if {"$ref", "anyOf", "enum"} & inner.keys():
            return {"anyOf": [*inner.pop("anyOf", [inner]), {"type": "null"}]}
        return inner

    def model_schema(self, schema: Any) -> Json:
        result = super().model_schema(schema)
        for name, text in field_docs(schema["cls"]).items():
            if name in result.get("properties", {}):
                result["properties"][name]["description"] = text
        return result


def field_docs(model: type[Model]) -> dict[str, str]:
    """Pydantic can read these too, but only as it defines a model, which would slow every start."""
    bodies = [ast.parse(inspect.getsource(kind)).body[0] for kind in reversed(model.__mro__) if issubclass(kind, Model)]
    return {
        ast.unparse(field.target): inspect.cleandoc(ast.literal_eval(after.value))
        for body in bodies
        for field, after in pairwise(getattr(body, "body", ()))
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }
