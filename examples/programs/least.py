"""The least that works: an operator, and one application from a local folder."""

import pulumi

from rayserve_infra import Application, Cluster, KubeRay, ModelFiles, RayService, RuntimeEnv

ranker = Application(
    import_path="embedder:ranker",
    code="examples/embedder",
    runtime_env=RuntimeEnv(pip=["onnxruntime==1.32.0", "tokenizers==1.0.0"]),
)
service = RayService(
    "embedder",
    operator=KubeRay("kuberay", cluster=Cluster("dev", context="kind-kind")),
    image="rayproject/ray:2.61.0-py311-cpu",
    model_files=[ModelFiles(source="hf://Xenova/all-MiniLM-L6-v2@main", include=["tokenizer.json", "onnx/model.onnx"])],
    applications=[ranker],
)
pulumi.export("url", service.url)
