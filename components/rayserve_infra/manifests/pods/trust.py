"""The part of a pod that trusts a company's certificates beside the public roots."""

from collections.abc import Collection

from rayserve_infra.manifests.pods.init_container import init_container
from rayserve_infra.spec.deferred import Deferred
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.trust import CaBundle

JOIN_SCRIPT = "join_certificates.py"
_COMPANY = {"name": "company-ca", "mountPath": "/rayserve/company-ca", "readOnly": True}
_JOINED = {"name": "trusted-ca", "mountPath": "/rayserve/trust"}
TRUST_FILE = f"{_JOINED['mountPath']}/ca.crt"
TRUST_MOUNT = _JOINED | {"readOnly": True}
# Each of these replaces a client's roots, which is why the file holds the public ones too.
TRUST_VARIABLES = (
    "AWS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
)


def trust_patch(bundle: CaBundle, image: str | Deferred, set_by_user: Collection[str] = ()) -> Json:
    # The whole object is mounted: with `items`, a wrong key would leave the pod waiting with no log.
    holder = (
        {"configMap": {"name": bundle.config_map}}
        if bundle.secret is None
        else {"secret": {"secretName": bundle.secret}}
    )
    args = [f"{_COMPANY['mountPath']}/{bundle.key}", TRUST_FILE]
    env = [{"name": name, "value": TRUST_FILE} for name in TRUST_VARIABLES if name not in set_by_user]
    return {
        "spec": {
            "initContainers": [init_container("trust-ca", image, JOIN_SCRIPT, args, [dict(_COMPANY), dict(_JOINED)])],
            "containers": [{"name": "ray", "volumeMounts": [dict(TRUST_MOUNT)], **({"env": env} if env else {})}],
            "volumes": [{"name": _COMPANY["name"], **holder}, {"name": _JOINED["name"], "emptyDir": {}}],
        }
    }
