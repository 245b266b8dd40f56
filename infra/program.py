"""Stack settings in, components, outputs out."""

import pulumi

from rayserve_infra import ServeStack, read_stack_settings


def main() -> None:
    stack = ServeStack("rayserve", read_stack_settings())
    pulumi.export("services", {name: service.summary for name, service in stack.services.items()})
    pulumi.export("pools", {name: pool.reference for name, pool in stack.pools.items()})
