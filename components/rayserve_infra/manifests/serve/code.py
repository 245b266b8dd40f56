"""A local folder as an archive that fits a ConfigMap."""

import hashlib
import io
import unicodedata
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rayserve_infra.findings import Finding, Refusal
from rayserve_infra.manifests.serve.code_files import candidate_files, holds_secret
from rayserve_infra.spec.digest import digest

ARCHIVE_KEY = "code.zip"
MAX_ARCHIVE_BYTES = 1_000_000  # A ConfigMap holds 1 MiB.
_MAX_READ_BYTES = 50 * MAX_ARCHIVE_BYTES


@dataclass(frozen=True)
class ShippedCode:
    digest: str
    """Of names and contents alone: times, modes and the compressor's version differ between machines."""
    archive: bytes
    withheld: tuple[str, ...]
    """Files that look like secrets, and stay behind."""

    def files(self) -> dict[str, bytes]:
        with zipfile.ZipFile(io.BytesIO(self.archive)) as archive:
            return {name.removeprefix("code/"): archive.read(name) for name in archive.namelist()}

    @property
    def mount_path(self) -> str:
        return f"/rayserve/code/{self.digest}"

    @property
    def working_dir(self) -> str:
        return f"file://{self.mount_path}/{ARCHIVE_KEY}"

    def config_map_name(self, service: str) -> str:
        return f"{service}-code-{self.digest}"


def pack(given: Path | str) -> ShippedCode:
    folder = Path(given).expanduser().resolve()
    if not given or not folder.is_dir():
        message = f"{str(given)!r} is not a folder"
        raise Refusal(
            Finding("code-folder", (), message, f"give a folder's path; a relative one starts at {Path.cwd()}")
        )
    try:
        files = {_portable_name(path.relative_to(folder)): path for path in candidate_files(folder)}
        sizes = {name: path.stat().st_size for name, path in files.items()}
        if sum(sizes.values()) > _MAX_READ_BYTES:
            raise _too_large(f"{sum(sizes.values()):,} bytes", sizes)
        contents = {name: files[name].read_bytes() for name in sorted(files)}
    except (OSError, UnicodeError) as error:
        help = "make the file readable, with a UTF-8 name, or list it in .rayignore"
        raise Refusal(Finding("code-folder", (), f"cannot read the folder: {error}", help)) from None
    withheld = tuple(name for name, content in contents.items() if holds_secret(folder, files[name], content))
    contents = {name: content for name, content in contents.items() if name not in withheld}
    if not contents:
        raise Refusal(Finding("code-folder", (), f"{given} has no file to ship", "check the path and its ignore files"))
    code = ship(contents, withheld)
    if len(code.archive) > MAX_ARCHIVE_BYTES:
        raise _too_large(f"{len(code.archive):,} bytes when compressed", sizes)
    return code


def ship(contents: Mapping[str, bytes], withheld: tuple[str, ...] = ()) -> ShippedCode:
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    return ShippedCode(digest(hashes), _zip(contents), withheld)


def _portable_name(path: Path) -> str:
    name = unicodedata.normalize("NFC", path.as_posix())  # macOS may store accents apart from their letters.
    return name.encode().decode()


def _zip(contents: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in contents.items():
            # Ray strips a lone top folder, so there always is one, and it is never the user's package.
            archive.writestr(zipfile.ZipInfo(f"code/{name}"), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _too_large(size: str, sizes: Mapping[str, int]) -> Refusal:
    largest = ", ".join(f"{name} ({sizes[name]:,})" for name in sorted(sizes, key=lambda name: -sizes[name])[:3])
    message = f"the folder is {size}, and at most {MAX_ARCHIVE_BYTES:,} can be shipped; largest: {largest}"
    return Refusal(Finding("code-too-large", (), message, "list large files in .rayignore, or build an image"))
