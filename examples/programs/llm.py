"""A language model on two GPUs, behind OpenAI's API."""

import pulumi

from rayserve_infra import (
    Cluster,
    KubeRay,
    LlmApplication,
    LlmArgs,
    LlmConfig,
    Machine,
    ModelLoadingConfig,
    RayService,
    ReferencedPool,
    SecretKey,
    WorkerGroup,
)

l4 = ReferencedPool("l4", selector={"pool": "l4"}, machine=Machine(gpus=2, accelerator_type="L4"))
qwen = LlmConfig(
    model_loading_config=ModelLoadingConfig(model_id="qwen", model_source="Qwen/Qwen3-14B"),
    engine_kwargs={"tensor_parallel_size": 2, "max_model_len": 8192},
    accelerator_type="L4",
)
service = RayService(
    "chat",
    operator=KubeRay("kuberay", cluster=Cluster("prod", context="ml-prod")),
    image="rayproject/ray-llm:2.61.0-py311-cu128",
    env={"HF_TOKEN": SecretKey(secret="huggingface", key="token")},
    workers=[WorkerGroup(name="gpu", pool=l4, gpus=2, cpu=16, memory="64Gi")],
    applications=[LlmApplication(name="chat", args=LlmArgs(llm_configs=[qwen]))],
)
pulumi.export("openai_base_url", service.url.apply(lambda url: f"{url}/v1"))
