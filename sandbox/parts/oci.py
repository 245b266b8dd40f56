"""Writing a container image as an archive that containerd can import."""

import hashlib
import io
import json
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

_MEDIA = "application/vnd.oci.image"
Content = tuple[Sequence[Path], dict[str, Any]]
"""An image's layers, as folders with the lowest first, and its run settings."""


def write_image(archive: Path, images: Mapping[str, Content]) -> None:
    with tarfile.open(archive, "w") as out:

        def add_json(value: object, name: str | None = None) -> dict[str, Any]:
            content = json.dumps(value).encode()
            digest = hashlib.sha256(content).hexdigest()
            entry = tarfile.TarInfo(name or f"blobs/sha256/{digest}")
            entry.size = len(content)
            out.addfile(entry, io.BytesIO(content))
            return {"digest": f"sha256:{digest}", "size": len(content)}

        def add_layer(folder: Path) -> dict[str, Any]:
            packed = archive.with_suffix(".layer")
            with tarfile.open(packed, "w", format=tarfile.GNU_FORMAT) as layer:
                layer.add(folder, ".")
            with packed.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            out.add(packed, f"blobs/sha256/{digest}")
            size = packed.stat().st_size
            packed.unlink()
            return {"mediaType": f"{_MEDIA}.layer.v1.tar", "digest": f"sha256:{digest}", "size": size}

        layers = {folder: add_layer(folder) for folder in {f for folders, _ in images.values() for f in folders}}
        manifests = []
        for name, (folders, settings) in images.items():
            rootfs = {"type": "layers", "diff_ids": [layers[folder]["digest"] for folder in folders]}
            config = add_json({"architecture": "amd64", "os": "linux", "config": settings, "rootfs": rootfs})
            manifest = {
                "schemaVersion": 2,
                "mediaType": f"{_MEDIA}.manifest.v1+json",
                "config": {"mediaType": f"{_MEDIA}.config.v1+json", **config},
                "layers": [layers[folder] for folder in folders],
            }
            annotations = {"io.containerd.image.name": name}
            manifests.append({"mediaType": manifest["mediaType"], "annotations": annotations, **add_json(manifest)})
        add_json({"schemaVersion": 2, "manifests": manifests}, "index.json")
        add_json({"imageLayoutVersion": "1.0.0"}, "oci-layout")
