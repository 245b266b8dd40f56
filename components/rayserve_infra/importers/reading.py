"""Telling what a file holds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rayserve_infra.checks.kubernetes.fields import RAY_SERVICE, fields_of
from rayserve_infra.findings import Finding, Location, Refusal, nearest, warning
from rayserve_infra.importers import nebari
from rayserve_infra.importers.source import Embedded, Place, Source, mapping, without_nulls
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.serve import ServeConfig
from rayserve_infra.spec.yaml_file import Node, as_text, documents_in, read_bytes

_CONFIG: Location = ("spec", "serveConfigV2")
_OF_THE_TOOLS = ("kubectl.kubernetes.io/", "meta.helm.sh/", "argocd.argoproj.io/", "helm.sh/", "pulumi.com/")
_KNOWN = "a RayService, a Serve config, or the values of Nebari's rayserve-pack"


def read_sources(path: Path) -> list[Source] | None:
    """None for a stack file."""
    roots = [document.root for document in documents_in(read_bytes(path), for_kubernetes=True)]
    if not roots or any(_is_stack_file(root.value) for root in roots):
        return None
    nodes = [item for root in roots for item in _items(root)]
    sources, others = [], []
    for node in nodes:
        content = mapping(node.plain())
        if source := _source(node, content):
            sources.append(source)
        else:
            others.append(f"{content.get('kind', 'document')} {mapping(content, 'metadata').get('name', '')}".strip())
    if not sources:
        raise _unreadable(f"holds no service, only: {', '.join(others) or 'an empty list'}", f"give {_KNOWN}", roots[0])
    sources[0].notes += [f"left out, and still to be applied by you: {', '.join(others)}"] * bool(others)
    return sources


def _is_stack_file(keys: Any) -> bool:
    own = {"config", "encryptionsalt", "secretsprovider", "environment"}
    return (
        isinstance(keys, dict) and "kind" not in keys and any(key in own or key.startswith("rayserve:") for key in keys)
    )


def _items(root: Node) -> list[Node]:
    is_list = isinstance(root.value, dict) and "items" in root.value and isinstance(root.value["items"].value, list)
    return list(root.value["items"].value) if is_list else [root]


def _unreadable(message: str, help: str, node: Node) -> Refusal:
    return Refusal(Finding("unreadable-file", (), message, help, line=node.line))


def _source(node: Node, content: Json) -> Source | None:
    if content.get("kind") == "RayService":
        return _ray_service(node, content)
    if "kind" in content:
        return nebari.from_argo(node) if content["kind"] == "Application" else None
    if "applications" in content and content.keys() & {"compute_config", "image_uri", "containerfile", "cloud"}:
        message = "is a service of Anyscale, whose machines and working directory Kubernetes does not have"
        raise _unreadable(message, "import a file with just its `applications`, and give the image and workers", node)
    if "applications" in content:
        return Source(None, content, lambda at: (at, node.line_of(at)))
    if "import_path" in content:
        shared = {key: value for key, value in content.items() if key in ServeConfig.model_fields}
        own = {key: value for key, value in content.items() if key not in {*shared, "host", "port"}}
        http = {key: content[key] for key in ("host", "port") if key in content}
        config = shared | {"applications": [own]} | ({"http_options": http} if http else {})
        notes = ["the config of a single application became a list of one"]
        return Source(None, config, lambda at: (at[2:], node.line_of(at[2:])), notes)
    return nebari.from_values(content, lambda at: (at, node.line_of(at))) if nebari.are_values(content) else None


def _stray_fields(content: Json) -> Iterator[Finding]:
    if content.get("apiVersion") not in ("ray.io/v1", "ray.io/v1alpha1"):
        yield Finding("invalid-field", ("apiVersion",), "is no version of a RayService", "use ray.io/v1")
    places: dict[Location, Json] = {(): content, ("metadata",): mapping(content, "metadata")}
    for (at, given), known in zip(
        places.items(), ({*RAY_SERVICE, "status"}, fields_of(RAY_SERVICE["metadata"])), strict=True
    ):
        for key in (key for key in given if key not in known):
            help = (
                f"did you mean `{meant}`?" if (meant := nearest(key, known)) else "remove it, or indent it under `spec`"
            )
            yield Finding("unknown-field", (*at, key), "is not a field here", help)


def _ray_service(node: Node, content: Json) -> Source:
    metadata, spec = mapping(content, "metadata"), dict(mapping(content, "spec"))
    text, embedded = spec.pop("serveConfigV2", None), None

    def place_of(at: Location) -> Place:
        if at[:1] in (("spec",), ("metadata",)) or (len(at) == 1 and at[0] in content):
            return at, node.line_of(at)
        return (*_CONFIG, *at), embedded.line_of(at) if embedded else node.line_of(_CONFIG)

    source = Source({}, None, place_of, is_running="uid" in metadata)
    kept: Json = {key: metadata[key] for key in ("name", "namespace") if key in metadata}
    for kind in ("labels", "annotations"):
        given = mapping(metadata, kind)
        tools = [key for key in given if key.startswith(_OF_THE_TOOLS) or key == "app.kubernetes.io/managed-by"]
        source.notes += [f"dropped the {kind} of the tool that applied it: {', '.join(tools)}"] * bool(tools)
        kept[kind] = {key: value for key, value in given.items() if key not in tools} or None
    source.mistakes += _stray_fields(content)
    finalizers = (
        [name for name in metadata.get("finalizers") or () if not str(name).startswith("ray.io/")]
        if isinstance(metadata.get("finalizers"), list)
        else []
    )
    if finalizers or metadata.get("ownerReferences"):
        source.notes.append(
            "dropped its owners and finalizers: a running service keeps them, and goes when its owner does"
        )
    if content.get("apiVersion") == "ray.io/v1alpha1":
        source.notes.append("ray.io/v1alpha1 became ray.io/v1")
    if spec.pop("serveConfig", None):
        message = "is the single-application config that KubeRay no longer has"
        help = "write it as `serveConfigV2`, with an `applications` list as `serve build` prints it"
        source.findings.append(Finding("field-removed", ("spec", "serveConfig"), message, help))
    try:
        if isinstance(text, str):
            embedded = Embedded.read(node.nearest(_CONFIG), _CONFIG)
            text = embedded.root.plain()
            for at, letter in embedded.letters.items():
                at = tuple(letter if step == "<key>" else step for step in at)
                message = f"KubeRay reads an unquoted `{letter}` as {as_text(letter in 'yY')}; a stack keeps it as text"
                source.mistakes.append(warning("unquoted-text", at, message, "put it in quotes"))
        if text is not None and not (embedded and isinstance(text, dict)):
            help = "write `serveConfigV2: |`, and under it the config with its `applications`"
            raise Refusal(Finding("invalid-field", _CONFIG, "must be text that holds a mapping", help))
        source.config = text
    except Refusal as refusal:
        source.findings += refusal.findings
    source.manifest = without_nulls({"metadata": kept, "spec": spec})
    return source
