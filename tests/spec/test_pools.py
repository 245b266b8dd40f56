import pytest
from ray.util.accelerators import accelerators

from rayserve_infra import ExistingNodesSpec, Machine, WorkerGroup
from rayserve_infra.checks.pools import check_placement, check_pools
from rayserve_infra.findings import dotted
from rayserve_infra.spec.pools.machines import cards, is_gpu_family, machine_types
from rayserve_infra.spec.values import amount
from tests.builders import refusal
from tests.cloud_pools import AKS, AUTO_MODE, AUTOPILOT, EKS, GKE, KARPENTER, NODE_POOLS, ROLE, pool_spec, stack

CLOUDS = {"gcp": GKE, "aws": EKS, "azure": AKS}
A100 = {"machine_type": "a2-highgpu-2g"}


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        (AUTOPILOT | {"machine_type": "g2-standard-8"}, "cannot honour `machine_type`"),
        (AUTOPILOT | {"max_nodes": 2}, "cannot honour `max_nodes`"),
        (AUTOPILOT | {"taints": [{"key": "a"}]}, "cannot honour `taints`"),
        (AUTOPILOT | {"zones": ["us-east4-a", "us-east4-b"]}, "a selector names one"),
        (AUTOPILOT | {"gpu_type": None, "machine": {"gpus": 1}}, "needs both a `gpu_type` and GPUs"),
        (EKS | {"zones": ["us-east-1a"]}, "cannot honour `zones`"),
        (EKS | {"max_nodes": 0}, "max_nodes 0"),
        (EKS | {"node_identity": "nodes"}, "not a role's ARN"),
        (EKS | {"labels": {"a": ""}}, "empty label"),
        (EKS | {"labels": {f"k{n}": "v" for n in range(30)}}, "each takes a tag"),
        (EKS | {"machine_type": "p5.48xlarge", "mig_profile": "1g.10gb"}, "only Bottlerocket"),
        (EKS | {"os": "bottlerocket", "device_plugin": True}, "bring their own"),
        (EKS | {"provider_args": {"ami_type": "BOTTLEROCKET_x86_64_NVIDIA"}}, "but `os` is al2023"),
        (EKS | {"os": "bottlerocket", "time_slices": 2, "launch_template_args": {"user_data": "x"}}, "GPU sharing"),
        (EKS | {"time_slices": 2, "device_plugin": False}, "only the device plugin that we install"),
        (EKS | {"machine_type": "g7.xlarge", "time_slices": 2}, "number on a node is unknown"),
        (EKS | {"machine_type": "r7i.xlarge", "time_slices": 2}, "but no GPUs"),
        (EKS | {"machine_type": "r7i.xlarge", "machine": {"gpus": 1}}, "has 0"),
        (KARPENTER | {"min_nodes": 1}, "cannot honour `min_nodes`"),
        (KARPENTER | {"node_identity": None}, "has no `node_identity`"),
        (KARPENTER | {"cluster_name": None, "subnet_ids": ["subnet-1"]}, "which network"),
        (KARPENTER | {"labels": {"karpenter.sh/x": "y"}}, "reserved prefix"),
        (KARPENTER | {"provider_args": {"template": None}}, "overrides `template.metadata.labels`"),
        (KARPENTER | {"provider_args": {"template": {"spec": {"requirements": "x"}}}}, "a list of requirements"),
        (AUTO_MODE | {"time_slices": 2}, "cannot honour `time_slices`"),
        (AUTO_MODE | {"workload_identity": False}, "cannot honour `workload_identity`"),
        (AUTO_MODE | {"disk_gb": 200}, "cannot honour `disk_gb`"),
        (AKS | {"node_identity": "x"}, "cannot honour `node_identity`"),
        (AKS | {"workload_identity": False}, "cannot honour `workload_identity`"),
        (AKS | {"zones": ["eastus-1"]}, "not a zone of Azure"),
        (AKS | {"machine_type": "Standard_ND96isr_H100_v5", "mig_profile": "1g.20gb"}, "does not offer"),
        (AKS | {"provider_args": {"agent_pool_name": "gpu"}}, "need different names"),
        (GKE | {"min_nodes": 5}, "is over max_nodes"),
        (GKE | {"device_plugin": True}, "bring their own"),
        (GKE | {"mig_profile": "1g.5gb"}, "share it with `time_slices`"),
        (GKE | A100 | {"mig_profile": "1g.10gb"}, "use one of: 1g.5gb"),
        (GKE | {"machine": {"gpus": 2}}, "g2-standard-8 has 1"),
        (GKE | {"gpu_type": "nvidia-tesla-t4"}, "has nvidia-l4"),
        (GKE | {"machine_type": "n1-standard-8", "machine": {"gpus": 1}}, "which GPU"),
        (GKE | {"machine_type": "n2-standard-8", "gpu_type": "nvidia-l4"}, "attaches no GPU"),
        (GKE | {"taints": [{"key": "nvidia.com/gpu", "value": "true"}]}, "with the value `present`"),
        (GKE | {"labels": {"rayserve-infra/pool-id": "x"}}, "reserved prefix"),
        (GKE | {"provider_args": {"name": "gpu"}}, "deletes the old pool first"),
        (GKE | {"provider_args": {"node_config": {"labels": {"a": "b"}}}}, "use `labels`"),
        (GKE | {"time_slices": 2, "provider_args": {"node_config": {"guest_accelerators": []}}}, "and sharing"),
    ],
)
def test_what_a_kind_cannot_honour_is_refused(settings, says):
    [(path, finding)] = refusal(pool_spec, settings).items()
    assert path.startswith("pools.gpu")
    assert says in str(finding)


@pytest.mark.parametrize(
    ("settings", "cpu", "mib"),
    [
        (GKE | {"machine_type": "g2-standard-4"}, "3920m", 14134),
        (EKS | {"machine_type": "g5.xlarge"}, "3920m", 15710),
        (AKS | {"machine_type": "standard_nc4as_t4_v3"}, "3860m", 27952),
        (AKS | {"machine_type": "Standard_X", "machine": {"gpus": 0, "cpu": 2, "memory": "2Gi"}}, "1900m", 1436),
        (GKE | {"machine": {"gpus": 1, "allocatable_memory": "1000Mi"}}, "7910m", 1000),
    ],
)
def test_a_machine_has_what_its_kubelet_leaves(settings, cpu, mib):
    machine = pool_spec(settings).describe().machine
    assert (machine.allocatable_cpu, machine.allocatable_memory) == (cpu, f"{mib}Mi")


@pytest.mark.parametrize(
    ("settings", "gpus", "accelerator"),
    [
        (GKE | A100, 2, "A100"),
        (GKE | A100 | {"mig_profile": "2g.10gb", "time_slices": 4}, 24, "A100"),
        (GKE | {"machine_type": "n1-standard-8", "gpu_type": "nvidia-tesla-t4", "machine": {"gpus": 4}}, 4, "T4"),
        (AUTOPILOT | {"time_slices": 3}, 3, "L4"),
        (
            EKS | {"machine_type": "g7.xlarge", "machine": {"gpus": 2, "accelerator_type": "X"}, "time_slices": 2},
            4,
            "X",
        ),
        (EKS | {"machine_type": "c8i.xlarge"}, 0, None),
    ],
)
def test_a_node_offers_its_gpus_after_sharing(settings, gpus, accelerator):
    machine = pool_spec(settings).describe().machine
    assert (machine.gpus, machine.accelerator_type) == (gpus, accelerator)


def test_the_cards_have_rays_names():
    names = {value for name, value in vars(accelerators).items() if name.startswith("NVIDIA")}
    assert {card.ray for card in cards().values()} - names <= {"A10"}


@pytest.mark.parametrize("cloud", CLOUDS)
def test_on_every_listed_type_workers_with_no_size_fill_the_gpus_and_leave_room(cloud):
    for name, listed in machine_types(cloud).items():
        assert is_gpu_family(cloud, name) == bool(listed.gpus) == bool(listed.card)
        pool = pool_spec(CLOUDS[cloud] | {"machine_type": name})
        machine, worker = pool.describe().machine, WorkerGroup(name="w", pool=pool)
        for taken, there in (
            (worker.cpu_request, machine.allocatable_cpu),
            (worker.memory_request, machine.allocatable_memory),
        ):
            assert 0.65 < amount(taken) * max(1, listed.gpus) / amount(there) <= 0.75, name


@pytest.mark.parametrize(
    ("pool", "group", "size"),
    [
        (GKE | {"machine_type": "g2-standard-48"}, {"gpus": 2}, ("17900m", "71Gi")),
        (GKE, {"memory": "4Gi"}, ("5900m", "4Gi")),
        (GKE, {"gpus": 0}, ("1", "4Gi")),
        (GKE | {"time_slices": 48}, {}, ("100m", "2Gi")),
        (EKS | {"machine_type": "g7.xlarge"}, {}, ("1", "4Gi")),
        (AUTOPILOT, {}, ("1", "4Gi")),
    ],
)
def test_a_worker_gets_a_share_of_what_is_known_and_left_out(pool, group, size):
    worker = WorkerGroup(name="w", pool=pool_spec(pool), **group)
    assert (worker.cpu_request, worker.memory_request) == size


def test_existing_nodes_are_shared_out_too():
    pool = ExistingNodesSpec(name="l4", nodes=["n"], machine=Machine(gpus=4, cpu=48, memory="192Gi"))
    worker = WorkerGroup(name="w", pool=pool)
    assert (worker.cpu_request, worker.memory_request) == ("9", "36Gi")


@pytest.mark.parametrize(
    ("pool", "edit", "replaces"),
    [
        *((pool, {"max_nodes": 9}, False) for pool in NODE_POOLS.values()),
        *((pool, {"spot": False, "zones": [], "provider_args": {}}, False) for pool in NODE_POOLS.values()),
        *((pool, edit, True) for pool in NODE_POOLS.values() for edit in ({"spot": True}, {"rotation": 1})),
        *((pool, {"taints": [{"key": "a", "effect": "NoExecute"}]}, True) for pool in NODE_POOLS.values()),
        *((pool, {"labels": {"a": "b"}}, pool is KARPENTER) for pool in (GKE, EKS, KARPENTER, AKS)),
        *((pool, {"disk_gb": size}, size != 200) for pool in (GKE, EKS, KARPENTER, AKS) for size in (200, 300)),
        (GKE, {"machine_type": "g2-standard-12"}, True),
        (GKE, {"min_nodes": 1, "machine": {"gpus": 1, "cpu": 7}}, False),
        (GKE, {"taints": [{"key": "nvidia.com/gpu", "value": "present"}]}, False),
        (GKE, {"workload_identity": False}, True),
        (GKE, {"provider_args": {"management": {"auto_repair": False}}}, False),
        (GKE, {"provider_args": {"node_config": {"image_type": "UBUNTU_CONTAINERD"}}}, True),
        (GKE | {"machine_type": "n1-standard-8", "gpu_type": "nvidia-tesla-t4"}, {"machine": {"gpus": 2}}, True),
        (EKS, {"autoscaler_installed": True, "device_plugin": True}, False),
        (EKS, {"device_plugin": False}, True),
        (EKS, {"node_identity": f"{ROLE}2"}, True),
        (EKS | {"subnet_ids": ["subnet-1", "subnet-2"]}, {"subnet_ids": ["subnet-2", "subnet-1"]}, False),
        (AKS, {"time_slices": 2}, True),
        (AKS, {"zones": [1]}, True),
    ],
)
def test_only_an_edit_that_would_disturb_nodes_gives_a_new_name_and_selector(pool, edit, replaces):
    before, after = pool_spec(pool), pool_spec(pool | edit)
    assert (before.resource_name != after.resource_name) == replaces
    assert (before.describe().selector != after.describe().selector) == replaces


def test_no_change_of_ours_replaces_a_users_pool():
    assert {kind: pool_spec(pool).pool_id for kind, pool in NODE_POOLS.items()} == {
        "gke": "gpu-60a08651",
        "eks": "gpu-3a694456",
        "karpenter": "gpu-e1255678",
        "auto-mode": "gpu-b5ba6d69",
        "aks": "gpu-8ea2087d",
    }


@pytest.mark.parametrize(
    ("pool", "service", "found"),
    [
        (GKE, {}, {"pools.gpu.zones": ("zones-unset", "warning")}),
        (GKE | {"zones": ["us-east4-a"]}, {}, {}),
        (EKS, {}, {"pools.gpu": ("needs-autoscaler", "warning")}),
        (EKS | {"min_nodes": 4}, {}, {}),
        (KARPENTER, {}, {"pools.gpu": ("needs-autoscaler", "warning")}),
        (KARPENTER | {"autoscaler_installed": True}, {}, {}),
        (AUTO_MODE | {"machine_type": "g7.xlarge"}, {}, {"pools.gpu.machine_type": ("unknown-machine", "warning")}),
        (AUTO_MODE | {"machine_type": "g7.xlarge", "machine": {"gpus": 1}}, {}, {}),
        (AKS | {"spot": True}, {"head": {"pool": "gpu"}}, {"services.text.head.pool": ("head-on-spot", "warning")}),
        (AKS, {"head": {"pool": "gpu"}}, {}),
        (
            AKS | {"time_slices": 4},
            {"head": {"pool": "gpu", "gpus": 2}},
            {"services.text.head.gpus": ("shared-gpu", "error")},
        ),
        (AUTOPILOT, {"head": {"pool": "gpu", "gpus": 0}}, {"services.text.head.gpus": ("gpu-required", "error")}),
    ],
)
def test_the_checks_name_what_is_likely_to_go_wrong(pool, service, found):
    spec = stack({"gpu": pool}, **service)
    findings = [
        *check_pools(spec),
        *(f.under("services", s.name) for s in spec.placed_services() for f in check_placement(s)),
    ]
    assert {dotted(finding.location): (finding.rule, finding.severity) for finding in findings} == found


def test_a_pool_is_described_once_and_a_changed_copy_anew():
    pool = pool_spec(GKE)
    assert pool.describe() is pool.describe()
    assert pool == pool_spec(GKE)
    assert pool.model_copy(update={"machine_type": "a2-highgpu-2g"}).describe().machine.gpus == 2
