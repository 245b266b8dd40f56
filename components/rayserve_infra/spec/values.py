"""Names, sizes, images and versions, as Kubernetes and Ray spell them."""

import re
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Annotated

from packaging.version import InvalidVersion, Version
from pydantic import AfterValidator, PlainValidator

from rayserve_infra.spec.model import Text, invalid, matching

_LOWER_CASE = "use lower-case letters, digits and '-'"
_LABEL = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
DNS_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
LABEL_KEY = rf"((?=.{{1,253}}/){DNS_LABEL}(\.{DNS_LABEL})*/)?{_LABEL}"
LABEL_VALUE = f"({_LABEL})?"
LABEL_HELP = "use at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
_PATH_PART = r"[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*"
_REGISTRY = r"([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9a-fA-F:]+\])(:\d+)?"
IMAGE = rf"({_REGISTRY}/)?{_PATH_PART}(/{_PATH_PART})*(:(?P<tag>\w[\w.-]{{0,127}}))?(?P<digest>@\w+:[0-9a-f]{{32,}})?"
MIRROR = rf"(?=[^/]*[.:]|localhost\b){_REGISTRY}(/{_PATH_PART})*/?"
IMAGE_HELP = "write it as REGISTRY/NAME:TAG, with a lower-case name, no spaces and no https://"

Name = Annotated[
    str,
    matching(
        r"[a-z]([a-z0-9-]{0,45}[a-z0-9])?", "a valid name", f"{_LOWER_CASE}: a letter first, 47 at most", "bad-name"
    ),
]
Namespace = Annotated[Text, matching(DNS_LABEL, "a namespace's name", f"{_LOWER_CASE}, 63 at most", "bad-name")]
ObjectName = Annotated[
    Text, matching(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", "an object's name", f"{_LOWER_CASE}, or '.'", "bad-name")
]
LabelKey = Annotated[str, matching(LABEL_KEY, "a label key", LABEL_HELP, "bad-name")]
LabelValue = Annotated[str, matching(LABEL_VALUE, "a label value", LABEL_HELP, "bad-name")]
Annotations = Mapping[Annotated[str, matching(f"(?i){LABEL_KEY}", "an annotation's key", LABEL_HELP, "bad-name")], Text]
EnvName = Annotated[str, matching(r"[A-Za-z_][\w.-]*", "a variable's name", "use letters, digits and '_'")]
Image = Annotated[Text, matching(IMAGE, "an image reference", IMAGE_HELP, "bad-image")]
# KubeRay puts these names into a shell command.
ResourceName = Annotated[
    str, matching(r"\w[\w.:/-]*", "a Ray resource's name", "use letters, digits and any of '_.:/-'")
]

_UNITS = {"": Decimal(1), "m": Decimal("1e-3"), "u": Decimal("1e-6"), "n": Decimal("1e-9")}
for _power, _letter in enumerate("kMGTPE", start=1):
    _UNITS |= {_letter: Decimal(1000**_power), f"{_letter.upper()}i": Decimal(1024**_power)}


@lru_cache(maxsize=1024)
def amount(quantity: str) -> Decimal:
    parts = re.fullmatch(
        r"\+?((?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:[eE][+-]?\d\d?$)?)([A-Za-z]*)", quantity, re.ASCII
    )
    if not parts or parts[2] not in _UNITS:
        raise invalid(f"{quantity!r} is not a Kubernetes quantity", "write CPU as 2 or 500m, and memory as 4Gi")
    if (number := Decimal(parts[1]) * _UNITS[parts[2]]) >= 2**63:
        raise invalid(f"{quantity!r} is more than Kubernetes can count", "check its unit")
    return number


def _quantity(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise invalid("must be a plain number or quantity", "write CPU as 2 or 500m, and memory as 4Gi")
    return value if isinstance(value, str) else format(Decimal(str(value)).normalize(), "f")


def _cpu(value: object) -> str:
    """In the API server's own spelling, so that a refresh finds no difference."""
    millis = amount(_quantity(value)) * 1000
    if millis < 1 or millis != int(millis):
        raise invalid(f"{value} is not a whole, positive number of millicores", "write it as 2 or 500m")
    return f"{int(millis)}m" if int(millis) % 1000 else str(int(millis) // 1000)


LEAST_MEMORY = 2**20
MEMORY_HELP = "give a unit, as in 512Mi or 4Gi"


def _memory(value: object) -> str:
    quantity = _quantity(value)
    if amount(quantity) < LEAST_MEMORY:
        raise invalid(f"{quantity} means {amount(quantity).normalize():f} bytes", MEMORY_HELP, "memory-unit")
    return quantity


Cpu = Annotated[str | float, PlainValidator(_cpu, json_schema_input_type=str | float)]
Memory = Annotated[str | int, PlainValidator(_memory, json_schema_input_type=str | int)]


OLDEST_RAY, NEWEST_RAY = Version("2.43.0"), Version("2.61.0")
OLDEST_KUBERAY, NEWEST_KUBERAY = Version("1.6.0"), Version("1.8.0")


def _version(value: str) -> str:
    try:
        if len(value) < 50 and len(Version(value).release) == 3 and re.fullmatch(r"\d\S*", value):
            return value
    except InvalidVersion:
        pass
    raise invalid(f"{value!r} is not a version", 'write its three numbers, as in "2.61.0"', "bad-version")


VersionText = Annotated[str, AfterValidator(_version)]


OFFICIAL_IMAGE = r"((index\.)?docker\.io/)?rayproject/ray(-ml|-llm)?"


def official_ray_version(image: object) -> str | None:
    """Only Ray's own images: the tag of any other is its owner's version, not Ray's."""
    pattern = rf"{OFFICIAL_IMAGE}:(?P<version>\d+\.\d+\.\d+)([.@-].*)?"
    official = re.fullmatch(pattern, image) if isinstance(image, str) else None
    return official["version"] if official else None


def is_official_ray(image: object) -> bool:
    return isinstance(image, str) and bool(re.fullmatch(rf"{OFFICIAL_IMAGE}([:@].*)?", image))
