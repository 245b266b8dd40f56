import base64
import copy
import pickle

import pytest
from pulumi.dynamic.dynamic import serialize_provider
from pulumi.output import UNKNOWN

from rayserve_infra.resources.pools.node_marks import NodeMarksProvider

OURS = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}
THEIRS = {"key": "theirs", "effect": "NoExecute"}
provider = NodeMarksProvider()


@pytest.fixture
def pool(kube):
    for name in "ab":
        metadata = {"name": name, "resourceVersion": "1", "labels": {"zone": "z"}, "annotations": {}}
        kube.objects[f"/api/v1/nodes/{name}"] = {"metadata": metadata, "spec": {"taints": [THEIRS]}}
    access = {"kubeconfig": kube.kubeconfig(), "context": "fake"}
    return access | {"owner": "p.prod", "pool": "l4", "nodes": ["a"], "labels": {"pool": "l4"}, "taints": [OURS]}


def marks(kube, name="a"):
    node = kube.objects[f"/api/v1/nodes/{name}"]
    return node["metadata"]["labels"], node["spec"]["taints"]


def test_delete_undoes_create_even_when_create_ran_twice(kube, pool):
    before = copy.deepcopy(kube.objects)
    provider.create(pool)
    made = provider.create(pool).id
    assert marks(kube) == ({"zone": "z", "pool": "l4"}, [THEIRS, OURS])
    assert not provider.diff(made, pool, pool).changes
    provider.delete(made, pool)
    assert kube.objects == before


def test_marks_that_were_there_before_us_stay(kube, pool):
    same = pool | {"labels": {"zone": "z"}, "taints": [THEIRS | {"value": ""}]}
    made = provider.create(same).id
    provider.delete(made, same)
    assert marks(kube) == ({"zone": "z"}, [THEIRS])


def test_a_taint_added_while_we_write_is_kept(kube, pool):
    late = {"key": "late", "effect": "NoSchedule"}
    kube.rivals = [{"metadata": {"resourceVersion": "2"}, "spec": {"taints": [THEIRS, late]}}]
    provider.create(pool)
    assert marks(kube)[1] == [THEIRS, late, OURS]


def test_an_update_drops_old_marks_and_old_nodes(kube, pool):
    both = pool | {"nodes": ["a", "b"]}
    made = provider.create(both).id
    provider.update(made, both, pool | {"owner": "p.renamed", "labels": {"new": "1"}, "taints": []})
    assert marks(kube, "a") == ({"zone": "z", "new": "1"}, [THEIRS])
    assert marks(kube, "b") == ({"zone": "z"}, [THEIRS])


@pytest.mark.parametrize("name", ["l4", "gpu"])
def test_a_moved_or_renamed_pool_keeps_its_marks_though_the_old_one_is_deleted_last(kube, pool, name):
    made = provider.create(pool).id
    provider.create(pool | {"pool": name, "labels": {"pool": name}})
    provider.delete(made, pool)
    assert marks(kube) == ({"zone": "z", "pool": name}, [THEIRS, OURS])


def test_a_node_that_is_gone_does_not_block_destroy(kube, pool):
    made = provider.create(pool | {"nodes": ["b"]}).id
    provider.delete(made, pool | {"nodes": ["gone", "b"]})
    assert marks(kube, "b") == ({"zone": "z"}, [THEIRS])


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"nodes": ["c"]}, "has no node c"),
        ({"labels": {"zone": "y"}}, "someone else's label zone"),
        ({"taints": [THEIRS | {"value": "1"}]}, "someone else's taint theirs:NoExecute"),
        ({"owner": "p.dev"}, "in the pool `l4` of p.prod"),
    ],
)
def test_a_preview_refuses_what_cannot_be_marked(kube, pool, change, says):
    provider.create(pool)
    [failure] = provider.check({}, pool | change).failures
    assert says in failure.reason
    assert kube.written == ["a"]


def test_a_preview_with_an_unknown_cluster_calls_nothing(kube, pool):
    assert provider.check({}, pool | {"context": UNKNOWN}).failures == []
    assert kube.tokens == []


def test_the_state_holds_the_providers_name_and_none_of_its_code():
    stored = base64.b64decode(serialize_provider(provider))
    assert len(stored) < 150
    assert b"rayserve_infra.resources.pools.node_marks" in stored
    assert type(pickle.loads(stored)).__name__ == "NodeMarksProvider"
