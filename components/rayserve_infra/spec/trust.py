"""A company's certificate authorities."""

from typing import Annotated, Self

from pydantic import model_validator

from rayserve_infra.spec.model import Model, invalid, matching
from rayserve_infra.spec.values import ObjectName


class CaBundle(Model):
    """PEM certificates in an existing ConfigMap or Secret, trusted beside the public roots.

    CaBundle(config_map="company-ca")
    """

    config_map: ObjectName | None = None
    """An existing ConfigMap in the service's namespace."""
    secret: ObjectName | None = None
    """An existing Secret, in place of `config_map`."""
    key: Annotated[
        str, matching(r"(?!\.\.|\.$)[\w.-]{1,253}", "a key's name", "give the key that holds the certificates")
    ] = "ca.crt"
    """The key that holds one or more PEM certificates."""

    @model_validator(mode="after")
    def _has_one_holder(self) -> Self:
        if (self.config_map is None) == (self.secret is None):
            raise invalid("must name one ConfigMap or one Secret", "give either `config_map` or `secret`")
        return self
