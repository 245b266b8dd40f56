"""Our LLM models, held against Ray's source. Importing it would need vLLM and its like."""

import ast
from pathlib import Path

import pytest
import ray
from ray.util.accelerators import accelerators

from rayserve_infra.manifests.serve.config import serve_config
from rayserve_infra.spec import llm
from rayserve_infra.spec.serve import LlmApplication
from tests.builders import service
from tests.checks import stacks

SOURCE = Path(ray.__file__).parent / "llm" / "_internal"
CONFIGS = "serve/core/configs/llm_config.py"
COUNTERPARTS = [
    ("serve/core/ingress/builder.py", "LLMServingArgs", llm.LlmArgs),
    ("serve/core/ingress/builder.py", "IngressClsConfig", llm.IngressClsConfig),
    (CONFIGS, "LLMConfig", llm.LlmConfig),
    (CONFIGS, "ModelLoadingConfig", llm.ModelLoadingConfig),
    (CONFIGS, "LoraConfig", llm.LoraConfig),
    ("serve/core/configs/accelerators.py", "TPUConfig", llm.AcceleratorConfig),
    ("common/placement.py", "PlacementGroupConfig", llm.PlacementGroupConfig),
    ("common/callbacks/base.py", "CallbackConfig", llm.CallbackConfig),
    ("common/utils/cloud_utils.py", "CloudMirrorConfig", llm.CloudMirrorConfig),
    ("common/utils/cloud_utils.py", "ExtraFiles", llm.ExtraFiles),
]


@pytest.mark.parametrize(("file", "name", "model"), COUNTERPARTS)
def test_we_have_exactly_rays_fields(file, name, model):
    [theirs] = (node for node in ast.parse((SOURCE / file).read_text()).body if getattr(node, "name", None) == name)
    fields = {node.target.id for node in theirs.body if isinstance(node, ast.AnnAssign)}
    assert model.model_fields.keys() - {"extra"} == {field for field in fields if not field.startswith("_")}


def test_every_accelerator_of_rays_is_let_through():
    for name in (value for key, value in vars(accelerators).items() if key.isupper() and isinstance(value, str)):
        offered = stacks.worker(cpu=2, gpus=1, resources={f"accelerator_type:{name}": 1})
        assert stacks.rules(offered, stacks.llm({"accelerator_type": name})) == [], name


def test_the_typed_application_renders_as_rays_own_yaml():
    qwen = llm.LlmConfig(
        model_loading_config=llm.ModelLoadingConfig(model_id="qwen", model_source={"bucket_uri": "s3://a/b"}),
        engine_kwargs={"tensor_parallel_size": 2, "max_model_len": 8192},
    )
    spec = service(applications=[LlmApplication(name="chat", args=llm.LlmArgs(llm_configs=[qwen]))])
    [rendered] = serve_config(spec, {})["applications"]
    assert rendered["import_path"] == "ray.serve.llm:build_openai_app"
    assert rendered["args"]["llm_configs"] == [
        {
            "model_loading_config": {"model_id": "qwen", "model_source": {"bucket_uri": "s3://a/b"}},
            "engine_kwargs": {"tensor_parallel_size": 2, "max_model_len": 8192},
        }
    ]
    assert serve_config(service(applications=[rendered]), {})["applications"] == [rendered]
