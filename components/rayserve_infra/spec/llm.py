"""The arguments of `ray.serve.llm:build_openai_app`. Ray's documentation of each field applies."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, PlainValidator, PositiveInt, TypeAdapter, model_validator

from rayserve_infra.findings import nearest
from rayserve_infra.spec.deployment import Bundle, DeploymentOptions, Strategy
from rayserve_infra.spec.model import Data, Text, invalid, matching, text
from rayserve_infra.spec.runtime import RuntimeEnv, ServeModel

LLM_BUILDER = "ray.serve.llm:build_openai_app"
_Bucket = Annotated[
    Text,
    matching(r"(s3|gs|abfss|azure)://.+", "a bucket's address", "start it with s3://, gs://, abfss:// or azure://"),
]


def _text_or(model: type[ServeModel]) -> PlainValidator:
    def validate(value: object) -> object:
        return model.model_validate(value) if isinstance(value, Mapping | model) else text(value)

    return PlainValidator(validate, json_schema_input_type=str | model)


class ExtraFiles(ServeModel):
    bucket_uri: Text
    destination_path: str


class CloudMirrorConfig(ServeModel):
    bucket_uri: _Bucket | None = None
    extra_files: Sequence[ExtraFiles] | None = None


class ModelLoadingConfig(ServeModel):
    model_config = ConfigDict(protected_namespaces=())

    model_id: str
    model_source: Annotated[Text | CloudMirrorConfig, _text_or(CloudMirrorConfig)] | None = None
    tokenizer_source: Text | None = None


class LoraConfig(ServeModel):
    dynamic_lora_loading_path: _Bucket | None = None
    max_num_adapters_per_replica: PositiveInt | None = None
    download_timeout_s: float | None = None
    max_download_tries: int | None = None


class CallbackConfig(ServeModel):
    callback_class: str | None = None
    callback_kwargs: Mapping[str, Data] | None = None
    raise_error_on_callback: bool | None = None


class AcceleratorConfig(ServeModel):
    kind: Literal["cpu", "gpu", "tpu"]
    topology: str | None = None


class PlacementGroupConfig(ServeModel):
    bundle_per_worker: Bundle | None = None
    bundles: Annotated[Sequence[Bundle], Field(min_length=1)] | None = None
    strategy: Strategy | None = None

    @model_validator(mode="after")
    def _one_kind_of_bundles(self) -> Self:
        if (self.bundle_per_worker is None) == (self.bundles is None):
            raise invalid("needs exactly one of `bundle_per_worker` and `bundles`", "give one of them")
        return self


PARALLELISM = ("tensor_parallel_size", "pipeline_parallel_size")


def _engine_kwargs(value: object) -> object:
    """The rest is the engine's own business."""
    given = TypeAdapter(dict[str, Data]).validate_python(value)
    for key in given.keys() - set(PARALLELISM):
        if meant := nearest(key, PARALLELISM, cutoff=0.93):
            raise invalid(f"has `{key}`, which the engine does not know", f"did you mean `{meant}`?")
    sizes = {key: given[key] for key in PARALLELISM if key in given}
    return given | TypeAdapter(dict[str, PositiveInt]).validate_python(sizes)


class LlmConfig(ServeModel):
    """One model. A replica takes `tensor_parallel_size` times `pipeline_parallel_size` GPUs, and one CPU."""

    model_config = ConfigDict(protected_namespaces=())

    model_loading_config: ModelLoadingConfig
    engine_kwargs: Annotated[Mapping[str, Data], PlainValidator(_engine_kwargs, json_schema_input_type=dict)] | None = (
        None
    )
    accelerator_type: str | None = None
    accelerator_config: AcceleratorConfig | None = None
    deployment_config: DeploymentOptions | None = None
    placement_group_config: PlacementGroupConfig | None = None
    runtime_env: RuntimeEnv | None = None
    lora_config: LoraConfig | None = None
    llm_engine: Literal["vLLM"] | None = None
    server_cls: str | None = None
    log_engine_metrics: bool | None = None
    callback_config: CallbackConfig | None = None
    experimental_configs: Mapping[str, Data] | None = None

    @model_validator(mode="after")
    def _ray_places_it(self) -> Self:
        options = self.deployment_config
        if options and (options.placement_group_bundles or options.placement_group_strategy):
            raise invalid("Ray refuses bundles and a strategy in `deployment_config`", "use `placement_group_config`")
        return self


class IngressClsConfig(ServeModel):
    ingress_cls: str | None = None
    ingress_extra_kwargs: Mapping[str, Data] | None = None


class LlmArgs(ServeModel):
    llm_configs: Annotated[Sequence[Annotated[LlmConfig | str, _text_or(LlmConfig)]], Field(min_length=1)]
    """Each a model, or the path of a YAML file in the pods."""
    ingress_deployment_config: DeploymentOptions | None = None
    ingress_cls_config: IngressClsConfig | None = None
