"""The base of every model, and the kinds of value that models share."""

import math
import re
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from rayserve_infra.spec.deferred import Deferred, is_deferred

Json = dict[str, Any]
_Model = TypeVar("_Model", bound="Model")
_Result = TypeVar("_Result")
QUOTE_IT = "put it in quotes; unquoted, YAML reads 2.10 as 2.1 and 010 as 8"


def invalid(message: str, help: str, rule: str = "invalid-setting") -> PydanticCustomError:
    return PydanticCustomError("invalid_setting", "{message}; {help}", {"message": message, "help": help, "rule": rule})


class Model(BaseModel):
    __slots__ = ("_remembered",)

    # Errors never repeat their input, which may be a secret.
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        hide_input_in_errors=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    meaningful_nulls: ClassVar[frozenset[str]] = frozenset()
    """Fields where `None` says something. Anywhere else it is the same as leaving the field out."""

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: object) -> object:
        if not isinstance(data, Mapping):
            return data
        fields, kept = cls.__pydantic_fields__, cls.meaningful_nulls
        return {key: value for key, value in data.items() if value is not None or key in kept or key not in fields}

    @field_validator("*")
    @classmethod
    def _fits_32_bits(cls, value: object, info: ValidationInfo) -> object:
        if type(value) is int and abs(value) >= 2**31 and cls.model_fields[str(info.field_name)].annotation is not Any:
            raise invalid("is larger than Kubernetes and Ray can hold", "use less than 2,147,483,648")
        return value

    def given(self) -> dict[str, Any]:
        """The fields that the user set."""
        return {name: value for name, value in self if name in self.model_fields_set}

    def settings(self) -> dict[str, Any]:
        """The keywords for its component, which takes the name by itself."""
        return {key: value for key, value in self.given().items() if key != "name"}


def remembered(method: Callable[[_Model], _Result]) -> Callable[[_Model], _Result]:
    """Works a result out once. `cached_property` would not do: `model_copy` hands its value on to a changed copy."""

    @wraps(method)
    def once(model: _Model) -> _Result:
        results: dict[object, _Result] = getattr(model, "_remembered", {})
        if method not in results:
            object.__setattr__(model, "_remembered", results)
            results[method] = method(model)
        return results[method]

    return once


def text(value: object) -> str | Deferred:
    if isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
        raise invalid("holds a NUL or half of a surrogate pair, which no process can be given", "remove that character")
    if isinstance(value, str) or is_deferred(value):
        return value
    if isinstance(value, bool | int | float):
        raise invalid("must be text", QUOTE_IT)
    raise invalid(f"must be text, not a {type(value).__name__}", "give a string, or a Pulumi Output of one")


def _data(value: object) -> object:
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise invalid("has a key that is not text", QUOTE_IT)
        return {key: _data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_data(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise invalid(f"holds {value}, which JSON cannot", "use a finite number")
    if value is None or isinstance(value, str | int | float) or is_deferred(value):
        return value
    raise invalid(f"holds a {type(value).__name__}", "use only text, numbers, booleans, lists and mappings")


def matching(pattern: str, what: str, help: str, rule: str = "invalid-setting", quoted: bool = True) -> AfterValidator:
    """Checks known text. A deferred value passes. Text that may hold a secret is not `quoted` in the error."""

    def check(value: object) -> object:
        if isinstance(value, str) and not re.fullmatch(pattern, value, re.ASCII):
            raise invalid(f"{value!r} is not {what}" if quoted else f"is not {what}", help, rule)
        return value

    return AfterValidator(check)


def switch(model: type[Model]) -> BeforeValidator:
    """Lets `true` stand for the model with its defaults, and `false` for none."""

    def read(value: object) -> object:
        word = str(value).lower() if isinstance(value, bool | str) else None
        return {} if word == "true" else None if word == "false" else value

    return BeforeValidator(read, json_schema_input_type=model | bool | None)


_SECURE = {"type": "object", "required": ["secure"]}
UNQUOTED = BeforeValidator(
    lambda value: int(value) if isinstance(value, str) and re.fullmatch(r"[0-9]{1,18}", value) else value
)
"""For a choice of numbers, which pydantic would not take in quotes."""

Text = Annotated[str | Deferred, PlainValidator(text), WithJsonSchema({"anyOf": [{"type": "string"}, _SECURE]})]
"""A string that may come from another resource."""

Data = Annotated[Any, PlainValidator(_data)]
"""Anything that JSON can hold. Its leaves may come from other resources."""
