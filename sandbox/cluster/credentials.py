"""A throwaway certificate authority, and the kubeconfigs that trust it."""

import base64
import datetime
import json
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from sandbox.cluster.layout import API_PORT, API_SERVICE_ADDRESS, CONTEXT, CONTROL_ADDRESS


def write_credentials(folder: Path, host_port: int) -> None:
    """Writes `ca`, `server` and `admin` key pairs, `kubeconfig` for the host and `kubeconfig-inside`."""
    authority_key = ec.generate_private_key(ec.SECP256R1())
    authority = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "sandbox authority")])
    now = datetime.datetime.now(datetime.UTC)

    def issue(name: str, subject: x509.Name, extension: x509.ExtensionType) -> None:
        key = authority_key if subject == authority else ec.generate_private_key(ec.SECP256R1())
        certificate = (
            x509.CertificateBuilder(authority, subject, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(hours=1))
            .not_valid_after(now + datetime.timedelta(days=365))
            .add_extension(extension, critical=subject == authority)
            .sign(authority_key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        (folder / f"{name}.crt").write_bytes(certificate.public_bytes(pem))
        (folder / f"{name}.key").write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
        )

    names: list[x509.GeneralName] = [x509.DNSName("kubernetes.default.svc")]
    names += [x509.IPAddress(ip_address(a)) for a in ("127.0.0.1", CONTROL_ADDRESS, API_SERVICE_ADDRESS)]
    issue("ca", authority, x509.BasicConstraints(ca=True, path_length=0))
    issue("server", x509.Name.from_rfc4514_string("CN=apiserver"), x509.SubjectAlternativeName(names))
    admin = x509.Name.from_rfc4514_string("CN=admin,O=system:masters")
    issue("admin", admin, x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]))

    def embedded(name: str) -> str:
        return base64.b64encode((folder / name).read_bytes()).decode()

    for name, port in (("kubeconfig", host_port), ("kubeconfig-inside", API_PORT)):
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority-data": embedded("ca.crt")}
        user = {"client-certificate-data": embedded("admin.crt"), "client-key-data": embedded("admin.key")}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": CONTEXT,
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT}}],
            "clusters": [{"name": CONTEXT, "cluster": cluster}],
            "users": [{"name": CONTEXT, "user": user}],
        }
        (folder / name).write_text(json.dumps(kubeconfig))
