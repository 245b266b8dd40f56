"""Joins a company's certificates and the image's public roots: join_certificates.py COMPANY_FILE JOINED_FILE"""

from __future__ import annotations

import importlib
import os
import re
import ssl
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

BEGIN = "-----BEGIN CERTIFICATE-----"
SYSTEM_FILES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")
PEM_HELP = f"store PEM text, which starts with {BEGIN}; `openssl x509 -inform der` converts a binary certificate"


def fail(cause: str, fix: str) -> NoReturn:
    sys.exit(f"error: {cause}\nhelp: {fix}")


def certificates(file: Path) -> list[str]:
    """Only these, so that a private key in the same file goes no further."""
    return re.findall(f"{BEGIN}[^-]*(?:-----END CERTIFICATE-----)?", file.read_text("ascii", errors="ignore"))


def company_certificates(file: Path) -> list[str]:
    if not file.is_file():
        keys = sorted(entry.name for entry in file.parent.iterdir() if not entry.name.startswith(".."))
        fail(f"the CA bundle has no key `{file.name}`", f"set `ca_bundle.key` to one of: {', '.join(keys) or '(none)'}")
    found = certificates(file)
    if not found:
        fail(f"the key `{file.name}` of the CA bundle holds no PEM certificate", PEM_HELP)
    for number, certificate in enumerate(found, start=1):
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=certificate)
        except ssl.SSLError:
            fail(f"certificate {number} in the key `{file.name}` of the CA bundle is damaged", PEM_HELP)
    return found


def root_files() -> Iterator[Path]:
    """Every file that some client of this image trusts as it is."""
    names = [ssl.get_default_verify_paths().openssl_cafile, *SYSTEM_FILES]
    names += [os.environ.get(variable, "") for variable in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT")]
    for module in ("certifi", "pip._vendor.certifi"):
        with suppress(ImportError):
            names.append(importlib.import_module(module).where())
    return (Path(name) for name in names if os.access(name, os.R_OK) and Path(name).is_file())


def main(company_file: str, joined_file: str) -> None:
    company = company_certificates(Path(company_file))
    public = dict.fromkeys(certificate for file in root_files() for certificate in certificates(file))
    Path(joined_file).write_text("".join(f"{certificate}\n" for certificate in (*public, *company)))
    print(f"trusting {len(company)} of the company's certificates, and {len(public)} of the image's")


if __name__ == "__main__":
    main(*sys.argv[1:])
