"""Registering a Kubernetes object that is given as plain data."""

import pulumi

from rayserve_infra.spec.model import Json


def register(manifest: Json, opts: pulumi.ResourceOptions) -> pulumi.CustomResource:
    """As the SDK's own classes would, without the time that it takes to import them."""
    group = manifest["apiVersion"] if "/" in manifest["apiVersion"] else f"core/{manifest['apiVersion']}"
    if "binaryData" in manifest:
        # The name follows the content. The bytes may differ with the machine's zlib.
        opts = opts.merge(pulumi.ResourceOptions(ignore_changes=["binaryData"]))
    return pulumi.CustomResource(f"kubernetes:{group}:{manifest['kind']}", manifest["metadata"]["name"], manifest, opts)
