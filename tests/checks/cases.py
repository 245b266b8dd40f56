"""For each rule: what the stack shares, the edit that it catches, and a near miss that it lets pass."""

from rayserve_infra.spec.deferred import Pending
from tests.builders import CHECKOUT
from tests.checks.stacks import (
    SERVICE,
    annotated,
    app,
    cluster,
    container,
    deployments,
    env,
    gate,
    head_container,
    head_group,
    llm,
    model,
    official,
    operator,
    parallel,
    pod,
    pool,
    pooled,
    ray,
    routes,
    spec,
    takes,
    worker,
    worker_group,
)
from tests.cloud_pools import AUTOPILOT, EKS, GKE

SECRET = Pending(secret=True)
SAMPLE = str(CHECKOUT / "examples" / "embedder")
STOCK = {"image": "rayproject/ray:2.61.0"}
PRODUCTION = {"checks": {"production": True}}
RECREATE = {"upgrade_strategy": "recreate"}
NO_TOKEN = {"auth": {"enabled": False}}
SCALES = worker(max_replicas=2)
REDIS = {"redisAddress": "redis:6379"}
OWN_REDIS = {"redis_address": "redis:6379"}
PLAIN = {"availability": {"enabled": False}}
ROCKSDB = {"backend": "rocksdb"}
ROCKSDB_GATE = gate("GCSFaultToleranceEmbeddedStorage")
MOUNT = container(volumeMounts=[{"name": "models", "mountPath": "/models"}])
WEB = {"namespace": "web"}
DASHBOARD = {"expose": {"ingress": {"host": "a.example.com", "dashboard_host": "b.example.com"}}}
WEIGHTS = {"model_files": [{"source": "hf://acme/model@main"}]}


def policy(**fields):
    return {"network_policy": fields}


def scaling(least, most=None, **options):
    return {"autoscaling_config": {"min_replicas": least, "max_replicas": most}, "ray_actor_options": options}


def bundles(*entries, **fields):
    return model(placement_group_bundles=list(entries), **fields)


def sizes(**kinds):
    return container(resources=kinds)


def tolerance(**options):
    return cluster(gcsFaultToleranceOptions=options)


def collector(**variables):
    listed = [{"name": name, "value": value} for name, value in variables.items()]
    return cluster(historyServerOptions={"collectorOptions": {"env": listed}})


def other_service(**fields):
    return {"rayserve:services": {"other": SERVICE | {"checks": {"ignore": ["pool-too-small"]}} | RECREATE | fields}}


def nodes(*names):
    return {"rayserve:pools": {f"p{n}": {"kind": "existing_nodes", "nodes": [name]} for n, name in enumerate(names)}}


def serve_port(**port):
    return spec(serveService={"spec": {"ports": [{"name": "serve", **port}]}})


def cloud(base=None, **fields):
    zoned = {"zones": ["us-east4-a"]} if base is GKE else {}
    return {"rayserve:pools": {"p": (base or {}) | zoned | fields}}


def start(parameters):
    return head_group(rayStartParams=parameters)


def head_labels(labels):
    return {"head": {"pod_patch": {"metadata": {"labels": labels}}}}


CASES = {
    "unfilled": [([], {"image": "<fill: yours>"}, {"env": {"A": "a <fill: b>"}})],
    "unknown-setting": [
        ([], app(route_prefx="/a"), app(route_prefix="/a")),
        ([worker(gpus=1, cpu=2)], llm({"engine_args": {}}), llm({"engine_kwargs": {}})),
    ],
    "missing-setting": [([], {"image": None}, {"head": None})],
    "invalid-setting": [
        ([worker(gpus=2)], model(**takes(num_gpus=1.5)), model(**takes(num_gpus=2.0))),
        ([], model(**takes(resources={"GPU": 1})), model(**takes(resources={"gpu": 0}))),
        ([], {"env": {"A": "a\0"}}, {"env": {"A": "a\n"}}),
        ([worker(gpus=2, cpu=2)], llm(parallel("two")), llm(parallel("2"))),
        (
            [worker(gpus=1, cpu=2)],
            llm({"deployment_config": {"placement_group_strategy": "PACK"}}),
            llm({"deployment_config": {}}),
        ),
    ],
    "unknown-rule": [
        ([], {"checks": {"ignore": ["nested-routes"]}}, {"checks": {"ignore": ["nested-route"]}}),
        ([], {"rayserve:checks": {"ignore": ["unfilled"]}}, {"rayserve:checks": {"ignore": ["small-head"]}}),
    ],
    "unknown-pool": [([pool()], worker(pool="q"), worker(pool="p"))],
    "node-taken": [([], nodes("a", "a"), nodes("a", "b"))],
    "chart-path": [([], operator(chart="/absent"), operator(chart="oci://example.com/chart"))],
    "plain-secret": [([], {"auth": {"token": "plain"}}, {"auth": {"token": SECRET}})],
    "exposed-secret": [([], env(env_vars={"A": SECRET}), {"env": {"A": SECRET}})],
    "code-folder": [([app(import_path="embedder:ranker")], app(code="/absent"), app(code=SAMPLE))],
    "not-offered": [
        ([model(**takes(num_gpus=1))], worker(), worker(gpus=1)),
        ([model(**takes(num_gpus=1))], sizes(limits={"a.io/nic": 1}), sizes(limits={"nvidia.com/gpu.shared": 1})),
        ([model(**takes(num_gpus=1))], worker(gpus=1, max_replicas=0), worker(gpus=1, max_replicas=1)),
        (
            [pooled()],
            model(**takes(num_gpus=1, accelerator_type="T4")),
            model(**takes(num_gpus=1, accelerator_type="L4")),
        ),
        ([model(**takes(num_gpus=1, accelerator_type="T4"))], pooled(), worker(gpus=1)),
        ([model(**takes(num_gpus=1, accelerator_type="A100")), pooled()], {}, pool(accelerator_type="A100-80G")),
        (
            [worker(resources={"index": 1})],
            model(**takes(resources={"indx": 1})),
            model(**takes(resources={"index": 1})),
        ),
        ([worker()], model(**takes(resources={"NPUs": 1})), model(**takes(resources={"TPU": 1}))),
        ([model(**takes(label_selector={"a": "in(b, c)"}))], worker(labels={"a": "d"}), worker(labels={"a": "c"})),
        (
            [model(**takes(label_selector={"a": "b"}))],
            {},
            model(**takes(fallback_strategy=[{"label_selector": {"a": "!b"}}])),
        ),
        ([worker(gpus=1, cpu=2)], llm({"accelerator_type": "nvidia-l4"}), llm({"accelerator_type": "L4"})),
        ([], llm({}), worker(cpu=3) | llm({"accelerator_config": {"kind": "cpu"}})),
    ],
    "replica-too-large": [
        ([worker(gpus=1, replicas=2)], model(**takes(num_gpus=2)), model(**takes(2, num_gpus=1))),
        ([worker(gpus=1, ray_cpus=0)], model(**takes(num_gpus=1)), model(**takes(num_gpus=1, num_cpus=0))),
        ([worker(memory="4Gi")], model(**takes(memory=2**32 + 1)), model(**takes(memory=2**32))),
        (
            [worker(gpus=1, replicas=2), bundles({"GPU": 1}, {"GPU": 1})],
            model(placement_group_strategy="STRICT_PACK"),
            {},
        ),
        ([worker(gpus=2, replicas=2, cpu=2), llm(parallel(4))], ray("2.50.0"), ray("2.51.0")),
    ],
    "replicas-do-not-fit": [
        ([worker(gpus=1, cpu=4, max_replicas=2)], model(**takes(3, num_gpus=1)), model(**takes(2, num_gpus=1))),
        ([worker(gpus=4, cpu=2)], model(**takes(3, num_gpus=1)), model(**takes(3, num_gpus=1, num_cpus=0.5))),
        # By card, and by pod, where the sums would do.
        ([worker(gpus=2, cpu=4)], model(**takes(3, num_gpus=0.6)), model(**takes(4, num_gpus=0.5))),
        (
            [worker(cpu=4, replicas=2)],
            deployments(takes(2, num_cpus=3), takes(1, num_cpus=2)),
            deployments(takes(2, num_cpus=3), takes(2, num_cpus=1)),
        ),
        ([worker(cpu=8), model(**takes(2))], model(max_replicas_per_node=1), model(max_replicas_per_node=2)),
        (
            [worker(cpu=4), bundles({"CPU": 1}, {"CPU": 1})],
            model(placement_group_strategy="STRICT_SPREAD"),
            model(placement_group_strategy="SPREAD"),
        ),
        (
            [worker(gpus=3, cpu=4), model(gang_scheduling_config={"gang_size": 2})],
            model(**takes(4, num_gpus=1)),
            model(**takes(2, num_gpus=1)),
        ),
        ([worker(), model(**takes(2))], {"target_capacity": 75}, {"target_capacity": 74}),
        ([worker()], model(**takes(2)), model(num_replicas=2)),
        ([worker()], deployments(*[{"ray_actor_options": {}}] * 2), deployments(*[scaling(0, 1)] * 2)),
        (
            [pooled(2, max_replicas=9), RECREATE, {"checks": {"ignore": ["maximum-unreachable"]}}],
            model(**takes(3, num_gpus=1)),
            model(**takes(2, num_gpus=1)),
        ),
        ([worker(gpus=2, cpu=2, replicas=2)], llm(parallel(2, 3)), llm(parallel(2, 2))),
        ([llm({})], worker(gpus=1, cpu=1), worker(gpus=1, cpu=2)),
    ],
    "fit-undecided": [
        (
            [deployments(*(takes(7, num_cpus=cpus) for cpus in (26, 27, 29, 31, 33, 34, 36, 37, 38, 39, 41, 43, 47)))],
            worker(cpu=101, replicas=32),
            worker(cpu=101, replicas=45),
        )
    ],
    "maximum-unreachable": [
        ([worker(cpu=2, max_replicas=2)], model(**scaling(1, 5)), model(**scaling(1, 4))),
        ([pool(2)], worker(pool="p", max_replicas=3), worker(pool="p", max_replicas=2)),
    ],
    "shut-out": [
        ([{"expose": {"load_balancer": True}}], policy(), policy(clients=[{"cidr": "10.0.0.0/8"}])),
        ([operator(install=False), policy(clients=[WEB])], {}, policy(operator=WEB)),
        ([], policy(), policy(ray_clients=[WEB])),
        ([DASHBOARD, policy(clients=[WEB])], {}, policy(ray_clients=[WEB])),
    ],
    "no-effect": [
        ([{"idle_timeout_s": 5}], worker(), SCALES),
        ([{"fault_tolerance": True}], {}, worker()),
        ([{"fault_tolerance": True}, worker()], {"proxy_location": "HeadOnly"}, {}),
    ],
    "model-path": [
        ([WEIGHTS], worker(env={"MODEL_PATH": "/weights"}), worker(env={"OTHER": "/weights"})),
        ([WEIGHTS], *({"volumes": [{"path": at, "claim": "c"}]} for at in ("/models/cache", "/models-2"))),
    ],
    "no-room-to-surge": [([model(**takes(), max_surge_percent=100)], worker(), worker(max_replicas=2))],
    "gpu-unclaimed": [([worker(gpus=1)], model(**takes()), model(num_replicas=1))],
    "no-scale-from-zero": [
        ([model(**takes(num_gpus=1, accelerator_type="L4"))], worker(gpus=1, max_replicas=1), pooled(max_replicas=1))
    ],
    "nowhere-to-run": [([{"head": {"run_replicas": False}}], {}, worker()), ([], worker(replicas=0), worker())],
    "pod-too-large": [
        ([], pooled(gpus=2), pooled(gpus=1)),
        ([], pooled(cpu=8), pooled(cpu=7)),
        ([pooled(memory="28Gi")], pool(allocatable_memory="27Gi"), {}),
        ([pooled(cpu=7)], pod(containers=[{"name": "logs", "image": "a:1", "resources": {"limits": {"cpu": 2}}}]), {}),
    ],
    "pod-tight": [([], pooled(memory="30Gi"), pooled(memory="28Gi"))],
    "pool-too-small": [
        ([RECREATE], pooled(2, replicas=3), pooled(2, replicas=2)),
        ([RECREATE, pooled(2)], other_service(**worker(pool="p", replicas=2)), other_service(**worker(pool="p"))),
        (
            [
                RECREATE,
                pooled(2, max_replicas=2),
                {"rayserve:checks": {"ignore": ["maximum-unreachable"]}},
                other_service(**worker(pool="p")),
            ],
            model(**takes(2, num_gpus=1)),
            model(**takes(1, num_gpus=1)),
        ),
        ([RECREATE, pooled(2, replicas=3)], {}, {"suspended": True}),
    ],
    "no-room-to-upgrade": [([], pooled(3, replicas=2), pooled(4, replicas=2)), ([pooled(1)], {}, RECREATE)],
    "unknown-machine": [([cloud(GKE)], cloud(machine_type="z9-standard-8"), cloud(machine_type="g2-standard-4"))],
    "zones-unset": [([cloud(GKE)], cloud(zones=None), {})],
    "needs-autoscaler": [([cloud(EKS)], {}, cloud(autoscaler_installed=True))],
    "head-on-spot": [([cloud(GKE, spot=True)], {"head": {"pool": "p"}}, worker(pool="p"))],
    "shared-gpu": [([cloud(GKE, time_slices=4)], worker(pool="p", gpus=2), worker(pool="p", gpus=1))],
    "gpu-required": [([cloud(AUTOPILOT)], worker(pool="p", gpus=0), worker(pool="p"))],
    "duplicate-name": [
        ([], routes("/a", "/b", name="default"), routes("/a", "/b")),
        ([], app(deployments=[{"name": "D"}] * 2), deployments({}, {})),
        ([], {"workers": [{"name": "w"}] * 2}, {"workers": [{"name": "w"}, {"name": "x"}]}),
        ([worker(gpus=2, cpu=3)], llm({}, {"model_loading_config": {"model_id": "m0"}}), llm({}, {})),
        ([PLAIN], pod(volumes=[{"name": "a"}] * 2), pod(volumes=[{"name": "a"}, {"name": "b"}])),
    ],
    "duplicate-route": [([], routes("/", "/"), routes("/", None, None))],
    "nested-route": [([], routes("/a", "/a/b"), routes("/a", "/ab")), ([], routes("/", "/a"), routes("/"))],
    "import-path": [([], app(import_path="app.py"), app(import_path="app.model"))],
    "module-missing": [
        ([worker(gpus=1, cpu=2), llm({})], STOCK, {"image": "rayproject/ray-llm:2.61.0"}),
        ([STOCK], {}, env(working_dir="s3://a/b.zip")),
        ([STOCK, worker()], {}, pod(volumes=[{"name": "models"}]) | {"head": {"env": {"PYTHONPATH": "/models"}}}),
        ([STOCK, app(code=SAMPLE)], app(import_path="embeder:ranker"), app(import_path="embedder:ranker")),
        ([app(code=SAMPLE)], app(import_path="embedder:rankr"), app(import_path="embedder.ranker")),
    ],
    "replicas-with-autoscaling": [
        ([model(autoscaling_config={"max_replicas": 2})], model(num_replicas=2), model(num_replicas="auto")),
        ([app(external_scaler_enabled=True)], model(num_replicas="auto"), model(num_replicas=2)),
    ],
    "replica-bounds": [
        ([worker(cpu=4)], model(**scaling(3, 2)), model(**scaling(2, 2))),
        ([worker(cpu=4), model(**scaling(2))], {}, model(num_replicas="auto")),
        ([], worker_group(minReplicas=2), worker_group(minReplicas=2, maxReplicas=2)),
    ],
    "gang-size": [([model(gang_scheduling_config={"gang_size": 2})], model(num_replicas=3), model(num_replicas=4))],
    "bad-bundle": [
        ([worker(gpus=1), bundles({"GPU": 1})], model(ray_actor_options={}), model(ray_actor_options={"num_cpus": 0})),
        ([], bundles({"CPU": 1}, {"CPU": 0}), bundles({"CPU": 1})),
        (
            [bundles(*[{"CPU": 0.1}] * 3)],
            model(placement_group_bundle_label_selector=[{}] * 2),
            model(placement_group_bundle_label_selector=[{}]),
        ),
    ],
    "local-path": [
        ([], env(working_dir="./src"), env(working_dir="local:///src")),
        ([], env(py_modules=["C:\\src"]), env(py_modules=["s3://a/b.whl"])),
        ([], env(pip="requirements.txt"), env(pip="/app/requirements.txt")),
    ],
    "bad-archive": [
        ([], env(working_dir="https://example.com/repo"), env(working_dir="https://example.com/a.zip?ref=1")),
        ([], env(working_dir="ftp://example.com/a.zip"), env(working_dir="gs://a/b.tar.gz")),
    ],
    "runtime-env-clash": [
        ([env(pip=["a"])], env(uv=[]), env(excludes=["a"])),
        ([env(image_uri="a:1")], env(pip=["a"]), env(env_vars={"A": "b"})),
    ],
    "ray-pinned": [([], env(pip=["ray[serve]==2.9.0"]), env(pip=["ray[serve]>=2.9", "ray-tools==1"]))],
    "no-proxy": [
        ([], {"proxy_location": "Disabled"}, {"proxy_location": "HeadOnly"}),
        ([], {"http_options": {"host": "127.0.0.1"}}, {"http_options": {"host": "0.0.0.0"}}),
        ([], routes(None), routes(None, "/")),
        ([worker(), spec(excludeHeadPodFromServeSvc=True)], {"proxy_location": "HeadOnly"}, {}),
    ],
    "proxy-tls": [
        ([], {"http_options": {"ssl_certfile": "/c", "ssl_keyfile": "/k"}}, {"http_options": {"root_path": "/c"}})
    ],
    "port-clash": [([], {"http_options": {"port": 8080}}, {"http_options": {"port": 9000}})],
    "bad-version": [([], ray("latest"), ray("2.61.0rc1")), ([ray(None)], {}, official("2.61.0"))],
    "ray-version": [
        ([official("2.61.0")], ray("2.60.0"), {"image": "acme/ray:2.61.0"} | ray("2.60.0")),
        ([official("2.61.0")], worker(image="rayproject/ray:2.60.0"), worker(image="rayproject/ray:2.61.0-gpu")),
        (
            [official("2.61.0", "-py311")],
            worker(image="rayproject/ray:2.61.0-py312"),
            worker(image="rayproject/ray:2.61.0-py311-gpu"),
        ),
    ],
    "version-unsupported": [
        ([], ray("2.42.1"), ray("2.43.0")),
        ([], ray("2.62.0"), ray("2.61.3")),
        ([], operator(version="1.9.0"), operator(version="1.8.2")),
    ],
    "field-too-new": [
        ([model(max_surge_percent=0)], ray("2.59.0"), ray("2.60.0")),
        ([env(working_dir="local:///a")], ray("2.59.0"), ray("2.60.0")),
        ([worker(labels={"a": "b"})], ray("2.44.1"), ray("2.45.0")),
        ([worker(gpus=1, cpu=2), llm({"server_cls": "a:B"})], ray("2.53.0"), ray("2.54.0")),
        ([{"suspended": True}], operator(version="1.6.2"), operator(version="1.7.0")),
        ([{"suspended": True}, pod(priority=1)], operator(version="1.6.2"), operator(install=False)),
        ([SCALES, cluster(autoscalerOptions={"args": ["a"]})], operator(version="1.6.2"), operator(version="1.7.0")),
    ],
    "field-removed": [([env(extra={"mpi": {}})], ray("2.50.0"), ray("2.49.2"))],
    "extra-unknown": [
        ([model(extra={"of_a_later_ray": 1}), {"checks": {"ignore": ["version-unsupported"]}}], {}, ray("2.62.0"))
    ],
    "token-unsupported": [
        ([ray("2.51.0")], {"auth": {"enabled": True}}, {}),
        (
            [{"rayserve:checks": {"ignore": ["version-unsupported"]}}],
            operator(version="1.5.1"),
            operator(version="1.6.0"),
        ),
    ],
    "token-default": [
        ([cluster(authOptions={"mode": "disabled"})], operator(version="1.7.0"), operator(version="1.8.0")),
        ([operator(version="1.7.0"), SCALES], cluster(authOptions={"mode": "disabled"}), NO_TOKEN),
    ],
    "bad-patch": [
        ([], spec(upgradeStrategy={"type": "None"}), spec(upgradeStrategy={"type": "NewCluster"})),
        ([], spec(serveService={"metadata": {"name": "x"}}), spec(serveService={"spec": {}})),
        ([], {"patch": {"metadata": {"name": "x"}}}, {"patch": {"metadata": {"labels": {"a": "b"}}}}),
        ([], spec(serveConfigV2="applications: []"), spec(rayClusterDeletionDelaySeconds=0)),
        ([], spec(rayClusterConfig=[]), cluster()),
    ],
    "unknown-field": [
        ([], pod(nodeSelectr={}), pod(nodeSelector={})),
        ([], worker(pod_patch={"priority": 1}), pod(priority=1)),
        ([], container(securityContext={"fsGroup": 1}), pod(securityContext={"fsGroup": 1})),
    ],
    "invalid-field": [
        ([], sizes(requests={"cpu": 0.5}), sizes(requests={"cpu": "0.5"})),
        ([], container(readinessProbe={"periodSeconds": 5}), container(readinessProbe={"tcpSocket": {"port": 1}})),
        ([], pod(tolerations=[{"operator": "Exists", "value": "a"}]), pod(tolerations=[{"operator": "Exists"}])),
        ([], sizes(limits={"gpu": 1}), sizes(limits={"nvidia.com/gpu": 1})),
        ([], sizes(limits={"nvidia.com/gpu": "500m"}), sizes(limits={"nvidia.com/gpu": "1"})),
        ([], container(imagePullPolicy="always"), container(imagePullPolicy="Always")),
        ([], container(env=[{"name": "A", "value": 1}]), container(env=[{"name": "A", "value": "1"}])),
        ([], spec(rayClusterDeletionDelaySeconds=-1), spec(rayClusterDeletionDelaySeconds=0)),
        ([], worker_group(idleTimeoutSeconds=-1) | SCALES, worker_group(idleTimeoutSeconds=0) | SCALES),
        ([worker()], cluster(workerGroupSpecs=[{"groupName": "x"}]), worker_group()),
    ],
    "operator-refuses": [
        ([], head_group(rayStartParams={"num-cpus": "0"}), head_group(rayStartParams={"dashboard-host": "0.0.0.0"})),
        ([{"head": {"run_replicas": True}}], pod(containers=[]), pod()),
        ([], head_group(rayStartParams={"labels": "a=b"}), head_group(labels={"a": "b"})),
        ([], head_group(headService={"metadata": {"name": "a"}}), head_group(headService={"metadata": {"labels": {}}})),
        ([], annotated({"ray.io/initializing-timeout": "0s"}), annotated({"ray.io/initializing-timeout": "1h30m"})),
        ([], cluster(authOptions={"enableK8sTokenAuth": True}), cluster(authOptions={"enableK8sTokenAuth": False})),
        ([], cluster(upgradeStrategy={"type": "Recreate"}), cluster(upgradeStrategy={})),
        ([], cluster(idleTerminationOptions={"timeoutSeconds": 1}), {}),
        ([worker_group(suspend=True), {"head": {"run_replicas": True}}], SCALES, {}),
        ([worker_group(idleTimeoutSeconds=5)], {}, SCALES),
        ([worker_group(priority=1), SCALES], ray("2.55.0"), ray("2.56.0")),
        ([SCALES, pod(restartPolicy="Always")], operator(version="1.7.0"), {}),
        ([SCALES, pod(restartPolicy="Always")], ray("2.55.0"), {}),
        ([], {"env": {"RAY_enable_autoscaler_v2": "1"}}, {"env": {"RAY_enable_autoscaler_v2": "0"}}),
        ([SCALES, {"env": {"RAY_enable_autoscaler_v2": "1"}}], {}, ray("2.46.0")),
        (
            [SCALES],
            cluster(autoscalerOptions={"env": [{"name": "KUBERAY_GEN_AUTOSCALER_START_CMD"}]}),
            cluster(autoscalerOptions={"env": [{"name": "A"}]}),
        ),
        ([{"env": {"RAY_REDIS_ADDRESS": "redis"}}], {}, annotated({"ray.io/ft-enabled": "true"})),
        ([{"env": {"REDIS_PASSWORD": SECRET}}], tolerance(**REDIS), {}),
        ([], head_group(rayStartParams={"redis-username": "a"}), tolerance(**REDIS, redisUsername={"value": "a"})),
        ([tolerance(**REDIS)], annotated({"ray.io/ft-enabled": "true"}), {}),
        ([], tolerance(redisUsername={"value": "a"}), tolerance(**REDIS)),
        ([ROCKSDB_GATE, tolerance(storage={"size": "1Gi"})], tolerance(**REDIS), tolerance(**ROCKSDB)),
        ([ROCKSDB_GATE, tolerance(**ROCKSDB)], tolerance(**REDIS), {}),
        ([ROCKSDB_GATE, tolerance(**ROCKSDB, storage={"claimName": "a"})], tolerance(storage={"size": 1}), {}),
        ([ROCKSDB_GATE, tolerance(**ROCKSDB)], {"env": {"RAY_gcs_storage": "a"}}, {}),
        (
            [tolerance(**REDIS)],
            tolerance(activePassiveHeadOptions={"renewDeadlineSeconds": 15}),
            tolerance(activePassiveHeadOptions={"renewDeadlineSeconds": 14}),
        ),
        (
            [gate("RayClusterMTLS"), {"env": {"RAY_USE_TLS": "1"}}],
            cluster(tlsOptions={"enabled": True}),
            cluster(tlsOptions={}),
        ),
        (
            [gate("RayClusterNetworkPolicy"), cluster(networkPolicy={"head": {"egressRules": [{}]}})],
            cluster(networkPolicy={"mode": "DenyAllIngress"}),
            cluster(networkPolicy={"mode": "DenyAllEgress"}),
        ),
        (
            [gate("RayClusterNetworkPolicy"), cluster(networkPolicy={"workerGroups": [{"groupName": "w"}]})],
            {},
            worker(),
        ),
        (
            [gate("RayClusterHistoryServer")],
            collector(STORAGE_BACKEND="s3"),
            collector(STORAGE_BACKEND="s3", S3_REGION="a"),
        ),
        (
            [gate("RayClusterHistoryServer")],
            collector(STORAGE_BACKEND="local", POD_IP="a"),
            collector(STORAGE_BACKEND="local"),
        ),
    ],
    "start-parameter": [
        ([], start({"object_store_memory": "1"}), start({"object-store-memory": "1"})),
        ([], start({"object-store-memory": "1Gi"}), start({"node-ip-address": "$MY_POD_IP"})),
        ([], start({"dashboard-host": "127.0.0.1"}), start({"dashboard-host": "0.0.0.0"})),
        ([], start({"temp-dir": "/a b$(id)"}), start({"temp-dir": "'/a b$(id)'"})),
        ([ray("2.46.0")], start({"resources": '{"a": 1}'}), start({"resources": '"{\\"a\\": 1}"'})),
    ],
    "autoscaler-fails": [([sizes(requests={"cpu": None}), worker_group(resources=None)], SCALES, {})],
    "feature-gate": [
        ([cluster(networkPolicy={})], {}, gate("RayClusterNetworkPolicy")),
        ([tolerance(**ROCKSDB)], {}, operator(install=False)),
    ],
    "namespace-unwatched": [
        ([], operator(watch_namespaces=["other"]), operator(watch_namespaces=["other", "default"]))
    ],
    "bad-name": [
        ([], {"rayserve:services": {"a" * 48: SERVICE}}, {"rayserve:services": {"a" * 47: SERVICE}}),
        ([], {"env_from_secrets": ["My Secret"]}, {"env_from_secrets": ["my.secret"]}),
        ([], head_labels({"a": "b" * 64}), head_labels({"a": "b" * 63})),
        (
            [],
            container(ports=[{"name": "a" * 16, "containerPort": 1}]),
            container(ports=[{"name": "a" * 15, "containerPort": 1}]),
        ),
    ],
    "bad-image": [
        ([], {"image": "acme/model: 1"}, {"image": "localhost:5000/acme/model_a.b:V1"}),
        ([], {"image": "acme/Model:1"}, {"image": f"Acme.io/model@sha256:{'0' * 64}"}),
        ([], container(image="https://acme.io/model:1"), container(image="acme.io/model:1")),
        ([], pod(containers=[{"name": "ray-worker", "tty": True}]), container(tty=True)),
    ],
    "memory-unit": [
        ([], worker(memory="512m"), worker(memory="512M")),
        ([], sizes(requests={"memory": "512m"}), sizes(requests={"memory": "5e8"})),
    ],
    "request-over-limit": [
        ([worker(cpu=2)], sizes(limits={"cpu": "1500m"}), sizes(limits={"cpu": 2})),
        ([worker(gpus=1)], sizes(limits={"nvidia.com/gpu": 2}), worker(gpus=2)),
    ],
    "serve-unpublished": [
        ([], head_container(ports=[{"name": "serve", "containerPort": 8001}]), {"http_options": {"port": 8001}}),
        ([head_container(ports=[])], {"http_options": {"port": 8001}}, {}),
        (
            [],
            spec(serveService={"spec": {"ports": [{"name": "http", "port": 80}]}}),
            serve_port(port=80, targetPort="serve"),
        ),
        (
            [],
            start({"dashboard-port": "8266"}),
            start({"metrics-export-port": "9090"}) | {"http_options": {"port": 8080}},
        ),
        ([], serve_port(port=80), serve_port(port=80, targetPort=8000)),
    ],
    "head-label": [([], head_labels({"app.kubernetes.io/name": "a"}), head_labels({"app.kubernetes.io/part-of": "a"}))],
    "mount-without-volume": [([MOUNT], pod(volumes=[{"name": "model"}]), pod(volumes=[{"name": "models"}]))],
    "taint-not-tolerated": [([pooled()], pod(tolerations=[]), pod(tolerations=[{"key": "a", "operator": "Exists"}]))],
    "small-head": [([], {"head": {"memory": "1Gi"}}, {"head": {"memory": "2Gi"}})],
    "moving-tag": [
        ([{"image": "acme/model:latest"}], PRODUCTION, {}),
        ([PRODUCTION], {"image": "localhost:5000/model"}, {"image": f"acme/model:latest@sha256:{'0' * 64}"}),
    ],
    "install-at-start": [([env(pip=["a"])], PRODUCTION, {})],
    "open-dashboard": [
        ([], head_group(serviceType="LoadBalancer"), spec(serveService={"spec": {"type": "LoadBalancer"}}))
    ],
    "secret-in-plain": [
        ([], app(args={"hf_token": "abc"}), app(args={"max_token": 4096, "eos_token": "end", "model_key": "a/b.pkl"})),
        ([], env(working_dir="https://a:b@example.com/c.zip"), env(pip=["-r ${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/r"])),
        ([], env(env_vars={"HF_TOKEN": "abc"}), env(env_vars={"MAX_TOKENS": "512", "TOKENIZERS_PARALLELISM": "no"})),
        ([], {"env": {"DB": "postgres://a:b@c/d"}}, {"env": {"DB": "postgres://a@c/d", "API_KEY": SECRET}}),
    ],
    "fixed-redis-namespace": [([tolerance(**REDIS)], tolerance(externalStorageNamespace="a"), {})],
}
CASES["open-dashboard"].append(([DASHBOARD], NO_TOKEN, {}))
CASES["moving-tag"].append(([PRODUCTION], WEIGHTS, {"model_files": [{"source": f"hf://acme/model@{'a' * 40}"}]}))
CASES["duplicate-name"].append(([WEIGHTS], *({"volumes": [{"path": at, "claim": "c"}]} for at in ("/models", "/data"))))
CASES["exposed-secret"].append(
    ([worker()], {"fault_tolerance": {"redis_address": SECRET}}, {"fault_tolerance": OWN_REDIS | {"password": SECRET}})
)
CASES["plain-secret"].append(
    ([worker(), {"fault_tolerance": OWN_REDIS}], *({"fault_tolerance": {"password": p}} for p in ("hunter2", SECRET)))
)

# These need files or a running service, and have tests of their own.
WITH_FILES = {
    *("unreadable-file", "unquoted-text", "unread-key"),
    *("chart-version", "code-link", "code-too-large", "code-secret", "update-stuck"),
    *("missing-api", "no-storage", "redis-emptied"),
}
