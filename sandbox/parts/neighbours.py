"""Images of what runs beside Ray in production, for the live tests. Each holds conda-forge's build of the program."""

import shutil
import tempfile
from pathlib import Path

from rayserve_infra.manifests.images import in_mirror
from rayserve_infra.manifests.pods.model_files import RCLONE_IMAGE
from rayserve_infra.spec.availability import FaultTolerance
from rayserve_infra.spec.registry import Registry
from sandbox.parts.builds import OPERATOR, module_source, operator_part
from sandbox.parts.images import OPERATOR_IMAGE, RAY_ROOT, STOCK_IMAGE, operator_content, operator_image, stock_image
from sandbox.parts.oci import Content, write_image
from sandbox.parts.packages import conda_part, unpack_debian
from sandbox.parts.part import Part

REDIS_IMAGE = f"docker.io/library/{FaultTolerance().image}"
MIRROR = "mirror.sandbox.local/copies"
OLD_KUBERAY = "1.7.0"
TOOLS_IMAGE = "sandbox.local/tools:1"
PROGRAMS = conda_part(
    "programs",
    "Installing Redis, Traefik, Prometheus and rclone",
    1,
    f"redis-server={REDIS_IMAGE.rpartition(':')[2]}",
    f"rclone={RCLONE_IMAGE.rpartition(':')[2]}",
    "traefik=3.7.1",
    "prometheus=2.34.0",
)
# conda-forge's Prometheus comes without it.
PROMTOOL = Part(
    "promtool", "Unpacking promtool", 0.3, (), lambda folder: unpack_debian(["prometheus"], folder, beside_host=True)
)
_CRDS = {
    "sigs.k8s.io/gateway-api@v1.5.1": "config/crd/standard/gateway.networking.k8s.io_[!v]*.yaml",
    "github.com/prometheus-operator/prometheus-operator@v0.86.1": "example/prometheus-operator-crd/*_p[or]*[re]s.yaml",
}


def _write_images(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(PROGRAMS.get(), Path(scratch, "tools", "opt", "programs"), symlinks=True)
        # The nodes have the lower layer already, with its shell and C library.
        image = ([RAY_ROOT.get() / "root", Path(scratch, "tools")], {"Env": ["PATH=/opt/programs/bin:/usr/bin"]})
        images: dict[str, Content] = dict.fromkeys((REDIS_IMAGE, RCLONE_IMAGE, TOOLS_IMAGE), image)
        images |= {STOCK_IMAGE: stock_image(), OPERATOR_IMAGE: operator_content(OPERATOR, Path(scratch, "operator"))}
        copies = {in_mirror(name, Registry(mirror=MIRROR)): content for name, content in images.items()}
        write_image(folder / "images.tar", images | copies)


def _copy_crds(folder: Path) -> None:
    for module, pattern in _CRDS.items():
        for file in module_source(module, folder).glob(pattern):
            shutil.copy(file, folder)


def operator_images(version: str) -> Part:
    def write(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            content = operator_content(operator_part(version), Path(scratch))
            write_image(folder / "images.tar", {operator_image(version): content})

    return Part("operator-image", f"Packing KubeRay {version}", 0.1, (version,), write)


NEIGHBOURS = Part(
    "neighbours",
    "Packing their images",
    0.5,
    (PROGRAMS.recipe, RAY_ROOT.recipe, OPERATOR.recipe, MIRROR),
    _write_images,
)
NEIGHBOURS_CRDS = Part("crds", "Getting the Gateway API's and Prometheus's CRDs", 0.2, (_CRDS,), _copy_crds)
