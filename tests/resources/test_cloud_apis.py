"""What we send to each cloud, held against that cloud's own description of its API. Mocks check none of it."""

import base64
import enum
import json
import re
import tomllib
import typing

import botocore.session
import pytest
from azure.mgmt.containerservice import models as azure
from botocore.validate import ParamValidator
from google.cloud import container_v1

from rayserve_infra.spec.pools.machines import machine_types
from tests.builders import refusal
from tests.cloud_pools import AKS, EKS, VARIANTS, deploy, pool_spec, whole_numbers

LONGEST_NAME = "a-pool-with-the-longest-name-that-is-allowed-47"


def variants(kind):
    return pytest.mark.parametrize("variant", [name for name, pool in VARIANTS.items() if pool["kind"] == kind])


def sent(engine, kind):
    return [whole_numbers(resource.inputs) for resource in engine.all(kind)]


def renamed(inputs, **names):
    """From the provider's names to the API's. A name of None is no part of the request's body."""
    return {names.get(key, key): value for key, value in inputs.items() if names.get(key, key)}


@variants("gke")
def test_gke_takes_the_node_pool(variant):
    engine = deploy({LONGEST_NAME: VARIANTS[variant]})
    [inputs] = sent(engine, "NodePool")
    config = inputs["nodeConfig"] = renamed(inputs["nodeConfig"], guestAccelerators="accelerators")
    config["accelerators"] = [
        renamed(cards, type="acceleratorType", count="acceleratorCount") for cards in config.get("accelerators", [])
    ]
    body = renamed(inputs, cluster=None, location=None, nodeCount=None, nodeConfig="config", nodeLocations="locations")

    # It refuses an unknown field, and an unknown value of an enum.
    pool = container_v1.NodePool.from_json(json.dumps(body))
    assert pool.config.disk_size_gb >= int(
        re.search(r"smallest allowed disk size\s+is (\d+)GB", container_v1.NodeConfig.__doc__)[1]
    )
    assert 0 <= pool.autoscaling.total_min_node_count <= pool.autoscaling.total_max_node_count
    assert pool.autoscaling.min_node_count == pool.autoscaling.max_node_count == 0
    assert all(taint.effect for taint in pool.config.taints)
    # The provider adds eight characters. The description does not state this limit.
    assert re.fullmatch(r"[a-z]([-a-z0-9]{0,30}[a-z0-9])?", engine.one("NodePool").name)


def aws_shape(service, name):
    return botocore.session.get_session().get_service_model(service).shape_for(name)


def aws_faults(value, shape):
    """botocore's own validator skips enums, patterns and upper limits."""
    limits = shape.metadata
    size = len(value) if isinstance(value, str | list | dict) else value
    if not limits.get("min", size) <= size <= limits.get("max", size) or value not in limits.get("enum", [value]):
        yield f"{value!r} is outside {shape.name}"
    if "pattern" in limits and not re.fullmatch(limits["pattern"].replace(r"\uD800\uDC00-\uDBFF\uDFFF", ""), value):
        yield f"{value!r} does not match {shape.name}"
    if shape.type_name == "structure":
        yield from (fault for key in value for fault in aws_faults(value[key], shape.members[key]))
    elif shape.type_name == "list":
        yield from (fault for item in value for fault in aws_faults(item, shape.member))
    elif shape.type_name == "map":
        yield from (
            fault for key in value for fault in [*aws_faults(key, shape.key), *aws_faults(value[key], shape.value)]
        )


def assert_aws_takes(body, service, name):
    shape = aws_shape(service, name)
    assert ParamValidator().validate(body, shape).generate_report() == ""
    assert list(aws_faults(body, shape)) == []


def capitalized(data):
    if isinstance(data, dict):
        return {key[0].upper() + key[1:]: capitalized(value) for key, value in data.items()}
    return [capitalized(item) for item in data] if isinstance(data, list) else data


@variants("eks")
def test_aws_takes_the_node_group_its_template_and_its_tags(variant):
    engine = deploy({LONGEST_NAME: VARIANTS[variant]})
    [group], [template] = sent(engine, "NodeGroup"), sent(engine, "LaunchTemplate")
    body = renamed(group, nodeRoleArn="nodeRole", subnetIds="subnets") | {"nodegroupName": "chosen-by-the-provider"}
    assert_aws_takes(body, "eks", "CreateNodegroupRequest")
    assert group["launchTemplate"]["version"] == "1"

    [disk] = template["blockDeviceMappings"]
    disk["ebs"] |= {
        key: {"true": True, "false": False}[disk["ebs"][key]] for key in ("encrypted", "deleteOnTermination")
    }
    assert_aws_takes(capitalized(template), "ec2", "RequestLaunchTemplateData")

    tags = [
        capitalized(inputs["tag"]) | {"ResourceId": inputs["autoscalingGroupName"]} for inputs in sent(engine, "Tag")
    ]
    assert {tag["ResourceId"] for tag in tags} == {f"eks-{engine.one('NodeGroup').name}"}
    assert_aws_takes({"Tags": tags}, "autoscaling", "CreateOrUpdateTagsType")


def test_bottlerockets_own_plugin_is_told_how_to_share():
    [template] = sent(deploy({"gpu": VARIANTS["eks-bottlerocket"]}), "LaunchTemplate")
    assert template["blockDeviceMappings"][0]["deviceName"] == "/dev/xvdb"
    assert tomllib.loads(base64.b64decode(template["userData"]).decode())["settings"]["kubelet-device-plugins"] == {
        "nvidia": {
            "device-sharing-strategy": "time-slicing",
            "time-slicing": {"replicas": 2, "rename-by-default": False},
            "device-partitioning-strategy": "mig",
            "mig": {"profile": {"h100.80gb": "1g.10gb"}},
        }
    }


def test_every_listed_instance_type_is_one_of_ec2s():
    assert machine_types("aws").keys() <= set(aws_shape("ec2", "InstanceType").enum)


@pytest.mark.parametrize(
    ("shape", "setting"),
    [("labelKey", lambda key: {"labels": {key: "x"}}), ("taintKey", lambda key: {"taints": [{"key": key}]})],
)
def test_a_key_is_refused_just_where_eks_would(shape, setting):
    longest = "example.com/".ljust(aws_shape("eks", shape).metadata["max"], "k")
    pool_spec(EKS | setting(longest))
    assert "EKS refuses the key" in refusal(pool_spec, EKS | setting(f"{longest}k"))["pools.gpu"].message


def azure_faults(body, model):
    hints = typing.get_type_hints(model, localns={"_models": azure})
    model()  # Works out the names on the wire.
    fields = {field._rest_name: hints[name] for name, field in model._attr_to_rest_field.items()}
    for key, value in body.items():
        kinds = [typing.get_origin(kind) or kind for kind in typing.get_args(fields[key]) or [fields[key]]]
        if choices := next((kind for kind in kinds if issubclass(kind, enum.Enum)), None):
            if value not in [choice.value for choice in choices]:
                yield f"{value!r} is no {choices.__name__}"
        elif hasattr(kinds[0], "as_dict"):
            yield from azure_faults(value, kinds[0])
        elif not isinstance(value, (int, float) if kinds[0] is float else kinds[0]):
            yield f"{key} is no {kinds[0].__name__}"


@variants("aks")
def test_aks_takes_the_agent_pool(variant):
    [inputs] = sent(deploy({LONGEST_NAME: VARIANTS[variant]}), "AgentPool")
    body = renamed(inputs, resourceGroupName=None, resourceName=None, agentPoolName=None)
    assert list(azure_faults(body, azure.AgentPoolManagedClusterAgentPoolProfileProperties)) == []
    assert body.get("minCount", 0) <= body["count"] <= body.get("maxCount", 0)
    # From AKS's documentation: the description states neither.
    assert re.fullmatch(r"[a-z][a-z0-9]{0,11}", inputs["agentPoolName"])
    assert all(re.fullmatch(r"[\w./-]+=[\w.-]*:(NoSchedule|PreferNoSchedule|NoExecute)", t) for t in body["nodeTaints"])


def test_a_count_is_refused_just_where_aks_would():
    described = azure.AgentPoolManagedClusterAgentPoolProfileProperties.__doc__
    most = int(re.search(r"range of 0\s+to\s+(\d+)", " ".join(described.split()))[1])
    pool_spec(AKS | {"max_nodes": most})
    assert "pools.gpu.max_nodes" in refusal(pool_spec, AKS | {"max_nodes": most + 1})


def test_these_checks_see_a_wrong_value():
    assert list(aws_faults({"amiType": "AL2023_X86_64_NVIDIA"}, aws_shape("eks", "CreateNodegroupRequest")))
    assert list(
        azure_faults({"gpuProfile": {"driver": "Yes"}}, azure.AgentPoolManagedClusterAgentPoolProfileProperties)
    )
    with pytest.raises(Exception, match="NoSchedule"):
        container_v1.NodeTaint.from_json('{"effect": "NoSchedule"}')
