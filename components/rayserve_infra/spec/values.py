"""Names, sizes, images and versions, as Kubernetes and Ray spell them."""

import re
from decimal import Decimal
from typing import Annotated

from packaging.version import InvalidVersion, Version
from pydantic import AfterValidator, PlainValidator

from rayserve_infra.spec.model import Text, invalid, matching

_LOWER_CASE = "use lower-case letters, digits and '-'"
_LABEL = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_LABEL_HELP = "use at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"

Name = Annotated[
    str, matching(r"[a-z]([a-z0-9-]{0,45}[a-z0-9])?", "a valid name", f"{_LOWER_CASE}: a letter first, 47 at most")
]
Namespace = Annotated[Text, matching(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "a namespace's name", _LOWER_CASE)]
LabelKey = Annotated[str, matching(rf"([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?{_LABEL}", "a label key", _LABEL_HELP)]
LabelValue = Annotated[str, matching(f"({_LABEL})?", "a label value", _LABEL_HELP)]
EnvName = Annotated[str, matching(r"[A-Za-z_][\w.-]*", "a variable's name", "use letters, digits and '_'")]
Image = Annotated[
    Text, matching(r"[A-Za-z0-9][\w.:/@+-]*", "an image reference", "write it as REGISTRY/NAME:TAG, with no spaces")
]
# KubeRay puts these names into a shell command.
ResourceName = Annotated[
    str, matching(r"\w[\w.:/-]*", "a Ray resource's name", "use letters, digits and any of '_.:/-'")
]

_UNITS = {"": Decimal(1), "m": Decimal("0.001")}
for _power, _letter in enumerate("kMGTP", start=1):
    _UNITS |= {_letter: Decimal(1000**_power), f"{_letter.upper()}i": Decimal(1024**_power)}


def amount(quantity: str) -> Decimal:
    parts = re.fullmatch(r"(\d+\.?\d*|\.\d+)([A-Za-z]*)", quantity, re.ASCII)
    if not parts or parts[2] not in _UNITS:
        raise invalid(f"{quantity!r} is not a Kubernetes quantity", "write CPU as 2 or 500m, and memory as 4Gi")
    return Decimal(parts[1]) * _UNITS[parts[2]]


def _quantity(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise invalid("must be a plain number or quantity", "write CPU as 2 or 500m, and memory as 4Gi")
    return value if isinstance(value, str) else format(Decimal(str(value)).normalize(), "f")


def _cpu(value: object) -> str:
    """In the API server's own spelling, so that a refresh finds no difference."""
    millis = amount(_quantity(value)) * 1000
    if millis < 1 or millis % 1:
        raise invalid(f"{value} is not a whole, positive number of millicores", "write it as 2 or 500m")
    return f"{int(millis)}m" if millis % 1000 else str(int(millis) // 1000)


def _memory(value: object) -> str:
    quantity = _quantity(value)
    if amount(quantity) < 2**20:
        raise invalid(f"{quantity} means {amount(quantity).normalize():f} bytes", "give a unit, as in 512Mi or 4Gi")
    return quantity


Cpu = Annotated[str | float, PlainValidator(_cpu)]
Memory = Annotated[str | int, PlainValidator(_memory)]


def _version(value: str) -> str:
    try:
        if len(Version(value).release) == 3 and value[0].isdigit():
            return value
    except InvalidVersion:
        pass
    raise invalid(f"{value!r} is not a version", 'write its three numbers, as in "2.61.0"')


VersionText = Annotated[str, AfterValidator(_version)]


def official_ray_version(image: object) -> str | None:
    """Only Ray's own images: the tag of any other is its owner's version, not Ray's."""
    pattern = r"((index\.)?docker\.io/)?rayproject/ray(-ml|-llm)?:(?P<version>\d+\.\d+\.\d+)([.@-].*)?"
    official = re.fullmatch(pattern, image) if isinstance(image, str) else None
    return official["version"] if official else None
