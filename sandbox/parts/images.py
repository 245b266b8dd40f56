"""Stand-ins for the images that a cluster with a route out would pull."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from sandbox.parts.builds import KUBERAY_VERSION, OPERATOR
from sandbox.parts.oci import Content, write_image
from sandbox.parts.packages import RUNTIME, install_conda, unpack_debian
from sandbox.parts.part import Part
from sandbox.system import SAMPLE, run


def operator_image(version: str) -> str:
    return f"sandbox.local/kuberay-operator:v{version}"


RAY_VERSION = "2.61.0"
STOCK_IMAGE = f"docker.io/rayproject/ray:{RAY_VERSION}-py311-cpu"
BAKED_IMAGE = "sandbox.local/embedder:1"
OPERATOR_IMAGE = operator_image(KUBERAY_VERSION)
BUSYBOX_IMAGE = "sandbox.local/busybox:1"
NO_WGET_IMAGE = "sandbox.local/no-wget:1"
OTHER_RAY_IMAGE = "sandbox.local/other-ray:1"

# The stock image with one flaw, for the tests of faults. A `.wh.` file hides its namesake.
_FLAWS = {
    NO_WGET_IMAGE: ("usr/bin/.wh.wget", ""),
    OTHER_RAY_IMAGE: ("opt/python/lib/python3.11/site-packages/ray/_version.py", 'version, commit = "2.60.0", ""'),
}

_SYSTEM_PACKAGES = ("bash", "dash", "coreutils", "grep", "wget", "libstdc++6")
_PYTHON_PACKAGES = (f"ray[serve]=={RAY_VERSION}", *(SAMPLE / "requirements.txt").read_text().split())
_PATH = "/opt/python/bin:/usr/bin"
_RAY_UID = 1000


def _make_ray_root(folder: Path) -> None:
    root = folder / "root"
    unpack_debian(_SYSTEM_PACKAGES, root, beside_host=False)
    python = root / "opt" / "python"
    install_conda(["python=3.11", "pip"], python)
    run(python / "bin" / "python", "-I", "-m", "pip", "install", "--no-cache-dir", *_PYTHON_PACKAGES)
    for script in (python / "bin").iterdir():
        if not script.is_symlink() and (content := script.read_bytes()).startswith(b"#!"):
            script.unlink()  # It may be a hard link into the package cache.
            script.write_bytes(content.replace(bytes(python), b"/opt/python"))
            script.chmod(0o755)
    for unused in ("usr/share", "opt/python/include", "opt/python/share"):
        shutil.rmtree(root / unused)
    (root / "etc" / "passwd").write_text(f"root:x:0:0::/root:/bin/bash\nray:x:{_RAY_UID}:100::/home/ray:/bin/bash\n")
    (root / "etc" / "group").write_text("root:x:0:\nusers:x:100:\n")
    (root / "etc" / "profile").write_text(f"export PATH={_PATH}\n")
    (root / "home" / "ray").mkdir(parents=True)
    os.chown(root / "home" / "ray", _RAY_UID, 100)
    (root / "tmp").mkdir(exist_ok=True)
    (root / "tmp").chmod(0o1777)


def stock_image(layer: Path | None = None, *variables: str) -> Content:
    env = [f"PATH={_PATH}", "HOME=/home/ray", "LANG=C.UTF-8", "RAY_USAGE_STATS_ENABLED=0", *variables]
    settings = {"User": str(_RAY_UID), "WorkingDir": "/home/ray", "Env": env}
    return [RAY_ROOT.get() / "root", *filter(None, [layer])], settings


def operator_content(operator: Part, layer: Path) -> Content:
    layer.mkdir(exist_ok=True)
    shutil.copy(operator.get() / "ray-operator", layer / "manager")
    return [layer], {"User": "65532:65532", "Entrypoint": ["/manager"]}


def _write_images(folder: Path) -> None:
    # Each edit to the sample gives a new archive, and they are large.
    for outdated in set(folder.parent.glob("images-*")) - {folder}:
        shutil.rmtree(outdated)
    with tempfile.TemporaryDirectory() as scratch:
        app, operator, busybox = (Path(scratch, name) for name in ("app", "operator", "busybox"))
        (app / "app").mkdir(parents=True)
        for module in SAMPLE.glob("*.py"):
            shutil.copy(module, app / "app")
        (busybox / "bin").mkdir(parents=True)
        program = shutil.copy(RUNTIME.get() / "bin" / "busybox", busybox / "bin")
        for applet in set(re.findall(r"^\w+$", run(program, "--list"), re.MULTILINE)) - {"busybox"}:
            (busybox / "bin" / applet).symlink_to("busybox")
        flaws = {image: Path(scratch, f"flaw-{index}") for index, image in enumerate(_FLAWS)}
        for image, (path, content) in _FLAWS.items():
            (flaws[image] / path).parent.mkdir(parents=True)
            (flaws[image] / path).write_text(content)
        write_image(
            folder / "images.tar",
            {
                STOCK_IMAGE: stock_image(),
                BAKED_IMAGE: stock_image(app, "PYTHONPATH=/app"),
                **{image: stock_image(flaw) for image, flaw in flaws.items()},
                OPERATOR_IMAGE: operator_content(OPERATOR, operator),
                BUSYBOX_IMAGE: ([busybox], {"Env": ["PATH=/bin"], "Cmd": ["sleep", "2147483647"]}),
            },
        )


RAY_ROOT = Part("ray", "Installing Ray for the pods", 2, (_SYSTEM_PACKAGES, _PYTHON_PACKAGES), _make_ray_root)
IMAGES = Part(
    "images",
    "Packing the container images",
    0.5,
    (RAY_ROOT.recipe, OPERATOR.recipe, _FLAWS, [module.read_bytes() for module in sorted(SAMPLE.glob("*.py"))]),
    _write_images,
)
