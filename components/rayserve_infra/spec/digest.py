"""A short fingerprint of plain data, the same on every machine."""

import hashlib
import json


def digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:10]
