"""Serve applications, and the settings that they share. Ray's documentation of each field applies."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from rayserve_infra.spec.deployment import AutoscalingPolicy, Deployment
from rayserve_infra.spec.llm import LLM_BUILDER, LlmArgs
from rayserve_infra.spec.model import Data, invalid, matching
from rayserve_infra.spec.runtime import LoggingConfig, RuntimeEnv, ServeModel

Port = Annotated[int, Field(ge=1, le=65535)]
Route = Annotated[
    str, matching(r"/([^{}]*[^{}/])?", "a route prefix", "start it with '/', and use no trailing '/' and no braces")
]
ImportPath = Annotated[
    str,
    matching(
        r"[^\s:/.][^\s:/]*(?<!\.py)[:.][^\s:/.]+(?<!\.py)",
        "an import path",
        "write MODULE:ATTRIBUTE, as in `app:model`, with no '.py' and no '/'",
        "import-path",
    ),
]


_PLAIN_ARGS = TypeAdapter(dict[str, Data])


class Application(ServeModel):
    """One Serve application.

    Application(name="ranker", import_path="embedder:ranker", route_prefix="/rank", code="examples/embedder")
    """

    meaningful_nulls = frozenset({"route_prefix"})

    name: Annotated[str, Field(min_length=1)] = "default"
    import_path: ImportPath
    route_prefix: Route | None = "/"
    code: Path | str | None = None
    """A local folder to ship to the pods as the application's working directory."""
    runtime_env: RuntimeEnv | None = None
    args: Mapping[str, Data] | LlmArgs | None = None
    """For `ray.serve.llm:build_openai_app` they are typed."""
    deployments: Sequence[Deployment] = ()
    logging_config: LoggingConfig | None = None
    autoscaling_policy: AutoscalingPolicy | None = None
    external_scaler_enabled: bool | None = None

    @field_validator("args", mode="plain", json_schema_input_type=LlmArgs | dict[str, object] | None)
    @classmethod
    def _typed_for_llms(cls, args: object, info: ValidationInfo) -> object:
        if isinstance(args, LlmArgs) or info.data.get("import_path", "").replace(":", ".") == LLM_BUILDER.replace(
            ":", "."
        ):
            return LlmArgs.model_validate(args)
        return _PLAIN_ARGS.validate_python(args)

    @model_validator(mode="after")
    def _one_working_directory(self) -> Self:
        if self.code is not None and self.runtime_env and self.runtime_env.working_dir is not None:
            raise invalid("has both `code` and `runtime_env.working_dir`", "keep one: `code` sets the other")
        return self


class LlmApplication(Application):
    """Language models behind OpenAI's API. The image needs `ray[llm]`, as `rayproject/ray-llm` has it.

    qwen = LlmConfig(model_loading_config=ModelLoadingConfig(model_id="Qwen/Qwen3-8B"), accelerator_type="L4")
    LlmApplication(name="chat", args=LlmArgs(llm_configs=[qwen]))
    """

    import_path: ImportPath = LLM_BUILDER
    args: LlmArgs

    @model_validator(mode="before")
    @classmethod
    def _path_is_rendered(cls, data: object) -> object:
        return {"import_path": LLM_BUILDER, **data} if isinstance(data, Mapping) else data


class HttpOptions(ServeModel):
    host: str | None = None
    port: Port = 8000
    root_path: str | None = None
    request_timeout_s: NonNegativeFloat | None = None
    keep_alive_timeout_s: NonNegativeInt | None = None
    ssl_keyfile: str | None = None
    ssl_certfile: str | None = None
    ssl_keyfile_password: str | None = Field(default=None, repr=False)
    ssl_ca_certs: str | None = None

    @model_validator(mode="after")
    def _key_and_certificate(self) -> Self:
        if bool(self.ssl_keyfile) != bool(self.ssl_certfile):
            raise invalid("has only one of `ssl_keyfile` and `ssl_certfile`", "give both, or neither")
        return self


class GrpcOptions(ServeModel):
    port: Port = 9000
    grpc_servicer_functions: Sequence[str] | None = None
    request_timeout_s: NonNegativeFloat | None = None
    enable_reflection: bool | None = None


class ControllerOptions(ServeModel):
    runtime_env: RuntimeEnv | None = None

    @model_validator(mode="after")
    def _only_variables(self) -> Self:
        if self.runtime_env and (others := sorted(self.runtime_env.model_fields_set - {"env_vars"})):
            raise invalid(f"Ray gives the controller no `{others[0]}`", "keep only `env_vars` in its runtime_env")
        return self


class TracingConfig(ServeModel):
    enabled: bool | None = None
    exporter_import_path: str | None = None
    sampling_ratio: Annotated[float, Field(ge=0, le=1)] | None = None


class ServeConfig(ServeModel):
    applications: Sequence[Application] = ()
    """With none, the service is a Ray cluster for notebooks and jobs."""
    proxy_location: Literal["EveryNode", "HeadOnly", "Disabled"] | None = None
    http_options: HttpOptions = Field(default_factory=HttpOptions)
    grpc_options: GrpcOptions = Field(default_factory=GrpcOptions)
    logging_config: LoggingConfig | None = None
    target_capacity: Annotated[float, Field(ge=0, le=100)] | None = None
    controller_options: ControllerOptions | None = None
    tracing_config: TracingConfig | None = None
