"""Model files: where they come from, and the one path at which pods have them."""

import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, field_validator, model_validator

from rayserve_infra.spec.model import Model, Text, invalid, matching
from rayserve_infra.spec.values import DNS_LABEL, EnvName, ObjectName

SourceKind = Literal["hf", "http", "gs", "s3", "pvc"]

_OBJECT_NAME = rf"{DNS_LABEL}(\.{DNS_LABEL})*"
_HOST = r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?"
_BUCKET = r"[A-Za-z0-9][\w.-]*(/[^*?\n]*)?"
# For each kind: what follows `://`, and how to write it.
_FORMS: dict[SourceKind, tuple[str, str]] = {
    "hf": (r"\w[\w.-]*/\w[\w.-]*@\w[\w./+-]*", "hf://ORG/REPO@REVISION, with a commit, a tag or a branch"),
    "http": (rf"{_HOST}/[^\s?#]*[^\s?#/](\?[^\s#]*)?", "https://HOST/PATH/FILE, the address of one file"),
    "gs": (_BUCKET, "gs://BUCKET/PREFIX, and put patterns in `include`"),
    "s3": (_BUCKET, "s3://BUCKET/PREFIX, and put patterns in `include`"),
    "pvc": (rf"{_OBJECT_NAME}(/[^/\n]+)*/?", "pvc://CLAIM or pvc://CLAIM/FOLDER"),
}
_SCHEMES: dict[str, SourceKind] = {kind: kind for kind in _FORMS} | {"https": "http"}
_HONOURED_BY = {
    "sha256": ("http",),
    "include": ("hf", "gs", "s3"),
    "endpoint": ("hf", "gs", "s3"),
    "secret": ("hf", "http", "gs", "s3"),
    "anonymous": ("gs", "s3"),
}
_LOGIN = r"^(https?|gs|s3|hf)://[^/?#]*@[^/?#]*/|^https?://[^/?#]*@"
_SIGNED = r"[?&]([\w-]*(token|signature|credential|password|secret|api[_-]?key)|sig|key)="
_NEEDED_FOLDERS = r"/(bin|sbin|lib|lib64|etc|usr(/local)?(/bin|/lib)?|var|run|home(/ray(/anaconda3)?)?|tmp(/ray)?)"
_RESERVED_TREES = r"/(dev|proc|sys|rayserve)(/.*)?"


def _free_of_credentials(address: object) -> object:
    if isinstance(address, str) and re.search(f"{_LOGIN}|{_SIGNED}", address, re.IGNORECASE):
        raise invalid(
            "holds a credential, which anyone who can read a pod would see",
            "take it out of the address, and name a Secret that holds it in `secret`",
        )
    return address


def _pattern(pattern: str) -> str:
    if re.search(r"[][{}\\\x00-\x1f]", pattern) or {"", ".", ".."} & set(pattern.removesuffix("/").split("/")):
        raise invalid(
            f"{pattern!r} is not a file's name or pattern",
            "write a path inside the source, as in onnx/model.onnx; the wildcards are * and ?",
        )
    return f"{pattern}*" if pattern.endswith("/") else pattern


_Address = Annotated[Text, AfterValidator(_free_of_credentials)]
_Sha256 = Annotated[Text, matching(r"[0-9a-fA-F]{64}", "a SHA-256 digest", "give the 64 digits that sha256sum prints")]


class ModelFiles(Model):
    """Files that are in every pod before Ray starts.

    ModelFiles(source="hf://Xenova/all-MiniLM-L6-v2@main", include=["tokenizer.json", "onnx/model.onnx"])
    """

    source: _Address
    """`hf://ORG/REPO@REVISION`, or an address that starts with `https://`, `gs://`, `s3://` or `pvc://`."""
    kind: SourceKind | None = None
    """Required when `source` is an Output, whose value will show in the pod. Else it is read from `source`."""
    path: str = "/models"
    """The folder that holds the files. No entry's may lie inside another's."""
    variable: EnvName = "MODEL_PATH"
    """The variable that holds `path`. Each entry needs its own."""
    include: Sequence[Annotated[str, AfterValidator(_pattern)]] = ()
    """Paths in the source. `*` matches any text, `/` too; `?` one character; `onnx/` a folder. Left out, every file."""
    sha256: _Sha256 | None = None
    """The checksum of an HTTP source, which requires it."""
    secret: ObjectName | None = None
    """An existing Secret whose keys become variables of the download alone."""
    anonymous: bool = False
    """Reads a public bucket, with no credentials."""
    endpoint: _Address | None = None
    """A mirror of Hugging Face, or another server that speaks S3 or GCS."""

    @property
    def source_kind(self) -> SourceKind:
        return self.kind or _SCHEMES[str(self.source).partition("://")[0]]

    @property
    def can_move(self) -> bool:
        """Whether it is known to name a branch or a tag, so that two pods may get different files."""
        return (
            self.source_kind == "hf" and isinstance(self.source, str) and not re.search(r"@[0-9a-f]{40}$", self.source)
        )

    @field_validator("source")
    @classmethod
    def _is_a_source(cls, source: object) -> object:
        if not isinstance(source, str):
            return source
        # The text is not repeated, as a malformed address may hide a credential.
        scheme, _, rest = source.partition("://")
        if scheme not in _SCHEMES:
            raise invalid("is not a known kind of source", "start it with hf://, https://, gs://, s3:// or pvc://")
        pattern, form = _FORMS[_SCHEMES[scheme]]
        if not re.fullmatch(pattern, rest, re.ASCII) or {".", ".."} & set(rest.split("/")):
            raise invalid(f"is not a valid {scheme}:// source", f"write it as {form}")
        return source

    @field_validator("endpoint")
    @classmethod
    def _is_a_server(cls, endpoint: object) -> object:
        if isinstance(endpoint, str) and not re.fullmatch(rf"https?://{_HOST}(/[^\s?#]*)?", endpoint, re.ASCII):
            raise invalid("is not a server's address", "write it as https://HOST or https://HOST:PORT")
        return endpoint

    @field_validator("path")
    @classmethod
    def _is_a_free_folder(cls, path: str) -> str:
        path = path.removesuffix("/")
        if not re.fullmatch(r"(/(?!\.\.?(/|$))[\w.@+-]+)+", path):
            raise invalid(
                "is not the absolute path of a folder", "write it as /models/NAME, with letters, digits and '_.@+-'"
            )
        if re.fullmatch(f"{_NEEDED_FOLDERS}|{_RESERVED_TREES}", path):
            raise invalid(f"a mount at {path} would hide files that the pod needs", "use a new folder, such as /models")
        return path

    @model_validator(mode="after")
    def _kind_is_known(self) -> Self:
        if not isinstance(self.source, str):
            if self.kind is None:
                raise invalid(
                    "has a `source` that is not known yet, so its kind cannot be read from it",
                    f"set `kind` to one of: {', '.join(_FORMS)}",
                )
        elif _SCHEMES[self.source.partition("://")[0]] != self.source_kind:
            raise invalid(f"has the kind `{self.kind}`, but a `source` of another kind", "remove `kind`")
        return self

    @model_validator(mode="after")
    def _settings_suit_the_source(self) -> Self:
        kind = self.source_kind
        for setting, kinds in _HONOURED_BY.items():
            if kind not in kinds and getattr(self, setting) not in (None, False, (), []):
                raise invalid(
                    f"has `{setting}`, which does nothing for a source of the kind `{kind}`",
                    f"remove it; it is for: {', '.join(kinds)}",
                )
        if kind == "http" and self.sha256 is None:
            raise invalid("has an HTTP source but no checksum", "add `sha256`, as `sha256sum FILE` prints it")
        if self.anonymous and self.secret is not None:
            raise invalid("has a `secret` but is `anonymous`", "remove one of them")
        return self


def _apart(models: Sequence[ModelFiles]) -> Sequence[ModelFiles]:
    for (i, one), (j, other) in combinations(enumerate(models), 2):
        if PurePosixPath(one.path).is_relative_to(other.path) or PurePosixPath(other.path).is_relative_to(one.path):
            raise invalid(
                f"entries {i} and {j} have the paths {one.path} and {other.path}, so one would hide the other's files",
                "give each its own `path`, as in /models/a and /models/b",
            )
        if one.variable == other.variable:
            raise invalid(f"entries {i} and {j} both set {one.variable}", "give each its own `variable`")
    return models


ModelFilesList = Annotated[Sequence[ModelFiles], AfterValidator(_apart)]
