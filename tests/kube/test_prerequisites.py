import pytest

from rayserve_infra.kube.prerequisites import api_server_ranges, emptied_redis, missing_apis, missing_storage
from tests.builders import refusal, service

CLASSES, VOLUMES = "/apis/storage.k8s.io/v1/storageclasses", "/api/v1/persistentvolumes"
SSD = {"metadata": {"name": "ssd"}}
DEFAULT = {"metadata": {"name": "hdd", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}}


def test_a_route_and_a_monitor_need_their_crds(kube):
    spec = service(monitoring=True, expose={"http_route": {"host": "a", "gateway": "b"}})
    assert [finding.location[0] for finding in kube.run(missing_apis, spec)] == ["expose", "monitoring"]
    kube.objects |= {"/apis/gateway.networking.k8s.io/v1": {}, "/apis/monitoring.coreos.com/v1": {}}
    assert kube.run(missing_apis, spec) == []


@pytest.mark.parametrize(
    ("settings", "classes", "volumes", "is_refused"),
    [
        ({}, [SSD], [], True),
        ({}, [SSD, DEFAULT], [], False),
        ({"storage_class": "sdd"}, [SSD, DEFAULT], [], True),
        ({"storage_class": "ssd"}, [SSD], [], False),
        ({}, [], [{"spec": {}}], False),
        ({}, [], [{"spec": {"claimRef": {"namespace": "theirs"}}}], True),
        ({"redis_address": "redis:6379"}, [], [], False),
    ],
)
def test_redis_needs_a_class_or_a_volume(kube, settings, classes, volumes, is_refused):
    kube.objects |= {CLASSES: {"items": classes}, VOLUMES: {"items": volumes}}
    assert bool(kube.run(missing_storage, service(fault_tolerance=settings), "ml")) == is_refused


def test_the_api_servers_addresses_become_ranges(kube):
    endpoints = [{"addresses": ["172.16.0.2"]}, {"addresses": ["fd00::1"]}]
    kube.objects["/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes"] = {"endpoints": endpoints}
    assert kube.run(api_server_ranges) == ["172.16.0.2/32", "fd00::1/128"]
    kube.failures[next(iter(kube.objects))] = [(403, {})]
    assert "list its ranges" in refusal(kube.run, api_server_ranges)["network_policy.api_server"].help


@pytest.mark.parametrize(
    ("settings", "suspended", "is_refused"),
    [({"storage": "1.5Gi"}, False, False), ({}, False, True), ({}, True, False)],
)
def test_redis_keeps_its_volume_while_the_service_runs(kube, settings, suspended, is_refused):
    claims = [{"spec": {"resources": {"requests": {"storage": "1536Mi"}}}}]
    kube.objects["/apis/apps/v1/namespaces/ml/statefulsets/text-redis"] = {"spec": {"volumeClaimTemplates": claims}}
    assert bool(kube.run(emptied_redis, service(fault_tolerance=settings, suspended=suspended), "ml")) == is_refused
