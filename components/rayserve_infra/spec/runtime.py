"""The parts of a Serve config that say how a Ray process runs: its environment, resources and logs."""

import logging
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PlainValidator, model_validator

from rayserve_infra.spec.deferred import is_deferred
from rayserve_infra.spec.model import UNQUOTED, Data, Model, Text, invalid, matching


class ServeModel(Model):
    """Only the fields that were set are rendered, so the rest stay as the code or Ray has them."""

    extra: Mapping[str, Data] = Field(default_factory=dict)
    """Fields of a newer or older Ray, rendered beside the others. Every level of the Serve config takes it."""

    @model_validator(mode="after")
    def _extra_is_new(self) -> Self:
        if known := sorted(self.extra.keys() & type(self).model_fields.keys()):
            raise invalid(f"`extra` holds `{known[0]}`, which is a field of its own", "move it out of `extra`")
        return self


class RuntimeEnvConfig(ServeModel):
    setup_timeout_seconds: int | None = None
    eager_install: bool | None = None
    log_files: Sequence[str] | None = None


class Pip(ServeModel):
    packages: Sequence[Text]
    pip_check: bool | None = None
    pip_version: str | None = None
    pip_install_options: Sequence[str] | None = None


class Uv(ServeModel):
    packages: Sequence[Text]
    uv_check: bool | None = None
    uv_version: str | None = None
    uv_pip_install_options: Sequence[str] | None = None


def _list_or(settings: type[Pip | Uv]) -> PlainValidator:
    def validate(value: object) -> object:
        if isinstance(value, Mapping | settings):
            return settings.model_validate(value)
        if isinstance(value, list | tuple) and all(isinstance(line, str) or is_deferred(line) for line in value):
            return list(value)
        if isinstance(value, str) and value.startswith("/"):
            return value
        raise invalid(
            "must be a list of requirements",
            "list the packages here, or give the absolute path of a file in the image",
            "local-path",
        )

    return PlainValidator(validate, json_schema_input_type=list[str] | settings | str)


class RuntimeEnv(ServeModel):
    working_dir: Text | None = None
    py_modules: Sequence[Text] | None = None
    pip: Annotated[Sequence[Text] | Pip | str, _list_or(Pip)] | None = None
    uv: Annotated[Sequence[Text] | Uv | str, _list_or(Uv)] | None = None
    conda: Data = None
    env_vars: Mapping[str, Text] | None = None
    excludes: Sequence[str] | None = None
    java_jars: Sequence[Text] | None = None
    container: Mapping[str, Data] | None = None
    image_uri: Text | None = None
    py_executable: str | None = None
    preload_modules: Sequence[str] | None = None
    worker_process_setup_hook: str | None = None
    config: RuntimeEnvConfig | None = None


def _in_bytes(value: object) -> object:
    if isinstance(value, str) and value[-1:].isalpha():
        raise invalid("has a unit, and Ray takes a number of bytes", "write 4Gi as 4294967296", "memory-unit")
    if type(value) in (int, float) and 0 < value < 1024:  # type: ignore[operator]
        raise invalid(f"{value} means {value} bytes", "write 4Gi as 4294967296", "memory-unit")
    return value


class Fallback(ServeModel):
    label_selector: Mapping[str, str] | None = None


class ActorOptions(ServeModel):
    """Replaces the code's `ray_actor_options` as a whole. A replica takes one CPU unless told otherwise."""

    num_cpus: NonNegativeFloat | None = None
    num_gpus: NonNegativeFloat | None = None
    memory: Annotated[NonNegativeFloat, BeforeValidator(_in_bytes)] | None = None
    resources: Mapping[str, NonNegativeFloat] | None = None
    accelerator_type: str | None = None
    runtime_env: RuntimeEnv | None = None
    label_selector: Mapping[str, str] | None = None
    fallback_strategy: Sequence[Fallback] | None = None

    @model_validator(mode="after")
    def _ray_takes_the_amounts(self) -> Self:
        amounts = {"num_cpus": self.num_cpus, "num_gpus": self.num_gpus, **(self.resources or {})}
        for name, amount in amounts.items():
            if amount and amount < 0.0001:
                raise invalid(f"{name} is {amount:g}, below what Ray can count", "use 0, or 0.0001 and more")
        if self.num_gpus and self.num_gpus > 1 and self.num_gpus % 1:
            raise invalid(f"num_gpus is {self.num_gpus:g}", "use a whole number, or a part of one GPU")
        if built_in := sorted({"CPU", "GPU"} & amounts.keys()):
            raise invalid(f"Ray refuses `{built_in[0]}` in `resources`", f"use `num_{built_in[0].lower()}s`")
        return self


_LogLevel = Literal["CRITICAL", "ERROR", "WARNING", "INFO", "DEBUG", "NOTSET", 50, 40, 30, 20, 10, 0]
_LogAttribute = Annotated[
    str,
    matching(
        "|".join({*vars(logging.makeLogRecord({})), "asctime", "message", "taskName"}),
        "an attribute of Python's log records",
        "use one such as `name`, `module` or `process`",
    ),
]


class LoggingConfig(ServeModel):
    encoding: Literal["TEXT", "JSON"] | None = None
    log_level: Annotated[_LogLevel, UNQUOTED] | None = None
    logs_dir: str | None = None
    enable_access_log: bool | None = None
    additional_log_standard_attrs: Sequence[_LogAttribute] | None = None
