"""Karpenter's CRDs, for the live tests to apply pools against."""

import shutil
from pathlib import Path

from sandbox.parts.builds import module_source
from sandbox.parts.part import Part

# Later releases ask for a newer Go than the other parts need.
KARPENTER_MODULE = "github.com/aws/karpenter-provider-aws@v1.14.1"
_FILES = ("karpenter.sh_nodepools.yaml", "karpenter.k8s.aws_ec2nodeclasses.yaml")


def _copy_crds(folder: Path) -> None:
    crds = module_source(KARPENTER_MODULE, folder) / "pkg" / "apis" / "crds"
    for name in _FILES:
        shutil.copy(crds / name, folder)


KARPENTER_CRDS = Part("karpenter", "Getting Karpenter's CRDs", 0.1, (KARPENTER_MODULE, _FILES), _copy_crds)
