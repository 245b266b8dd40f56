"""What a service meets in production, as pods of the local cluster: a caller, a bucket, Traefik and Prometheus."""

import json
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from rayserve_infra.manifests.pods.security import restricted_context
from sandbox.cluster.layout import CPU_NODE
from sandbox.parts.images import STOCK_IMAGE
from sandbox.parts.neighbours import TOOLS_IMAGE

BUCKET_KEY = "a-bucket-key-51c07e"
STORE, FRONT = "store.default.svc", "front.default.svc"


def certificate():
    """A company's own, for the bucket and for Traefik."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=Example Company")
    now, hosts = datetime.now(UTC), x509.SubjectAlternativeName([x509.DNSName(STORE), x509.DNSName(FRONT)])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    signed = builder.add_extension(hosts, False).add_extension(x509.BasicConstraints(True, None), True)
    pem = serialization.Encoding.PEM
    return {
        "tls.crt": signed.sign(key, hashes.SHA256()).public_bytes(pem).decode(),
        "tls.key": key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode(),
    }


def named(kind, name, namespace="default", api="v1", **content):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name, "namespace": namespace}, **content}


def pod(name, namespace, script, mounts=None, image=TOOLS_IMAGE, **container):
    """`mounts` maps folders to volumes."""
    mounts = dict(enumerate((mounts or {}).items()))
    container |= {"name": name, "image": image, "command": ["bash", "-ec", script]}
    container["securityContext"] = restricted_context(1000)
    container["volumeMounts"] = [{"name": f"v{n}", "mountPath": path} for n, (path, _) in mounts.items()]
    volumes = [{"name": f"v{n}", **source} for n, (_, source) in mounts.items()]
    spec = {
        "nodeName": CPU_NODE.name,
        "containers": [container],
        "volumes": volumes,
        "terminationGracePeriodSeconds": 1,
    }
    found = named("Pod", name, namespace, spec=spec)
    found["metadata"]["labels"] = {"app": name}
    return found


def served(name, script, ports, mounts=None):
    listed = [{"name": f"p{port}", "port": port, "targetPort": target} for port, target in ports.items()]
    probe = {"tcpSocket": {"port": listed[0]["targetPort"]}, "periodSeconds": 1}
    service = named("Service", name, spec={"selector": {"app": name}, "ports": listed})
    return [pod(name, "default", script, mounts, readinessProbe=probe), service]


def admin(namespace):
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": namespace}]
    return named("ClusterRoleBinding", namespace, api="rbac.authorization.k8s.io/v1", roleRef=role, subjects=subjects)


def secret_volume(name):
    return {"secret": {"secretName": name}}


def bucket_and_front(namespace):
    tls = certificate()
    bucket = (
        "mkdir -p /tmp/s3/models/v1; echo from the bucket > /tmp/s3/models/v1/weights.txt; "
        "rclone serve s3 /tmp/s3 --addr=:8443 --cert=/tls/tls.crt --key=/tls/tls.key "
        "--auth-key=AKIDEXAMPLE,`cat /keys/AWS_SECRET_ACCESS_KEY`"
    )
    traefik = (
        "traefik --providers.kubernetesingress --providers.kubernetesgateway --entrypoints.web.address=:8000 "
        "--entrypoints.tls.address=:8443 --entrypoints.tls.http.tls --global.checknewversion=false"
    )
    gateways = "gateway.networking.k8s.io/v1"
    listener = {"name": "web", "protocol": "HTTP", "port": 8000, "allowedRoutes": {"namespaces": {"from": "All"}}}
    keys = {"AWS_ACCESS_KEY_ID": "AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY": BUCKET_KEY}
    return [
        *(named("Secret", "company", where, stringData=tls) for where in ("default", namespace)),
        *(named("Secret", "bucket", where, stringData=keys) for where in ("default", namespace)),
        admin("default"),
        admin(namespace),
        *served("store", bucket, {443: 8443}, {"/tls": secret_volume("company"), "/keys": secret_volume("bucket")}),
        *served("front", traefik, {443: 8443, 80: 8000}),
        named("GatewayClass", "traefik", api=gateways, spec={"controllerName": "traefik.io/gateway-controller"}),
        named("Gateway", "front", api=gateways, spec={"gatewayClassName": "traefik", "listeners": [listener]}),
    ]


def caller(namespace, token_secret):
    """All that it knows of the service is one `envFrom`, and the token."""
    token = {"name": "RAY_AUTH_TOKEN", "valueFrom": {"secretKeyRef": {"name": token_secret, "key": "auth_token"}}}
    settings = {"envFrom": [{"configMapRef": {"name": "trial-addresses"}}], "env": [token]}
    return pod("caller", namespace, "sleep infinity", {"/tls": secret_volume("company")}, STOCK_IMAGE, **settings)


def prometheus(namespace, token_secret):
    rules = json.dumps(["/config/rules.yaml"])
    script = (
        f"{{ cat /config/scrape.yaml; echo 'rule_files: {rules}'; echo 'global: {{evaluation_interval: 2s}}'; }}"
        " > /tmp/all.yaml; prometheus --config.file=/tmp/all.yaml --storage.tsdb.path=/tmp/data"
    )
    mounts = {
        "/config": {"configMap": {"name": "trial-prometheus"}},
        "/etc/rayserve/trial": secret_volume(token_secret),
    }
    return pod("prometheus", namespace, script, mounts)
