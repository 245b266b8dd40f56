import hashlib
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import certifi
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from rayserve_infra.spec.trust import CaBundle
from tests.builders import write
from tests.in_pod.pod import Pod
from tests.in_pod.web import Reply, Web


def certificate(name, key, signer, *extensions):
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string("CN=Acme"),
        subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),
        not_valid_after=now + timedelta(days=1),
    )
    identifiers = (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
    )
    for extension in (*extensions, *identifiers):
        builder = builder.add_extension(extension, critical=extension in extensions)
    return builder.sign(signer, SHA256()).public_bytes(Encoding.PEM)


CA_KEY, KEY = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
SIGNS = x509.KeyUsage(*[False] * 5, key_cert_sign=True, crl_sign=True, encipher_only=False, decipher_only=False)
CA = certificate("Acme", CA_KEY, CA_KEY, x509.BasicConstraints(ca=True, path_length=None), SIGNS)
LEAF = certificate("web", KEY, CA_KEY, x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]))
KEY_PEM = KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


@pytest.fixture
def web(tmp_path):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(write(tmp_path, {"web.pem": LEAF + KEY_PEM}) / "web.pem")
    with Web(tls) as server:
        yield server


def trusting(folder, keys, **settings):
    write(folder / "company-ca", keys)
    return Pod(folder, bundle=CaBundle(config_map="acme"), **settings)


def test_the_download_requests_and_pip_trust_the_company(tmp_path, web):
    source = {"source": web.serve("/w.bin", Reply(b"w")), "sha256": hashlib.sha256(b"w").hexdigest()}
    assert "name its certificate authority in `ca_bundle`" in Pod(tmp_path / "without", **source).failure()

    pod = trusting(tmp_path / "with", {"ca.crt": CA}, **source)
    pod.prepare()
    assert pod.files() == {"w.bin": b"w"}
    get = f"import requests; print(requests.get('{web.url}/w.bin').text)"
    assert pod.in_ray("python3", "-c", get).stdout == "w\n"
    web.serve("/acme/", Reply(b'<a href="acme-1.2.tar.gz">acme</a>', headers={"Content-Type": "text/html"}))
    options = ["--retries=0", "--no-cache-dir", "--disable-pip-version-check", f"--index-url={web.url}"]
    pip = ["env", "PIP_CONFIG_FILE=/dev/null", "python3", "-m", "pip"]
    assert "acme (1.2)" in pod.in_ray(*pip, "index", "versions", "acme", *options).stdout


def test_the_public_roots_stay_and_a_private_key_does_not(tmp_path):
    trusting(tmp_path, {"ca.crt": "# Société\n".encode() + CA.replace(b"\n", b"\r\n") + KEY_PEM}).prepare()
    joined = tmp_path / "trusted-ca/ca.crt"

    def roots(file):
        return set(ssl.create_default_context(cafile=file).get_ca_certs(binary_form=True))

    assert roots(joined) >= roots(certifi.where()) | {ssl.PEM_cert_to_DER_cert(CA.decode())}
    assert "PRIVATE" not in joined.read_text()


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"root.pem": CA}, "set `ca_bundle.key` to one of: root.pem"),
        ({"ca.crt": ssl.PEM_cert_to_DER_cert(CA.decode())}, "holds no PEM certificate"),
        ({"ca.crt": CA + CA[:200]}, "certificate 2 in the key `ca.crt` of the CA bundle is damaged"),
    ],
    ids=["another key", "binary", "cut"],
)
def test_a_bad_bundle_is_explained(tmp_path, keys, said):
    assert said in trusting(tmp_path, keys).failure()
