"""The part of a pod that holds its model files."""

import re
from collections.abc import Sequence

from rayserve_infra.manifests.patch import merged
from rayserve_infra.manifests.pods.init_container import init_container, script
from rayserve_infra.manifests.pods.trust import JOIN_SCRIPT, TRUST_FILE, TRUST_MOUNT, trust_patch
from rayserve_infra.spec.deferred import Deferred, when_known
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.model_files import ModelFiles
from rayserve_infra.spec.trust import CaBundle

RCLONE_IMAGE = "docker.io/rclone/rclone:1.73.3"
_SCRIPTS = {"hf": "download.py", "http": "download.py", "gs": "copy_bucket.sh", "s3": "copy_bucket.sh"}
_CREDENTIALS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "GOOGLE_CREDENTIALS",
    "HF_TOKEN",
    "HTTP_AUTHORIZATION",
)


def preparation_scripts(models: Sequence[ModelFiles], bundle: CaBundle | None) -> dict[str, str]:
    """The files that `preparation_patch` expects in the scripts' volume."""
    names = {_SCRIPTS[model.source_kind] for model in models if model.source_kind in _SCRIPTS}
    names |= {JOIN_SCRIPT} if bundle else set()
    return {name: script(name) for name in sorted(names)}


def preparation_patch(
    models: Sequence[ModelFiles], bundle: CaBundle | None, image: str | Deferred, fetch_env: Json
) -> Json:
    """For a pod template whose Ray container has this image, and the `env` and `envFrom` of `fetch_env`."""
    set_by_user = {variable["name"] for variable in fetch_env.get("env", [])}
    patch = trust_patch(bundle, image, set_by_user) if bundle else {}
    claims: dict[object, str] = {}
    for index, model in enumerate(models):
        mount: Json = {"name": f"model-{index}", "mountPath": model.path}
        if model.source_kind == "pvc":
            claim, folder = _claim_and_folder(model.source)
            # The kubelet cannot mount one claim as two volumes of a pod.
            mount["name"] = claims.setdefault(claim, mount["name"])
            mount |= {} if folder == "" else {"subPath": folder}
            pod = {
                "volumes": [{"name": mount["name"], "persistentVolumeClaim": {"claimName": claim, "readOnly": True}}]
            }
        else:
            fetch = _fetch(model, image, mount, trusting=bundle is not None)
            pod = {
                "initContainers": [fetch | _fetch_environment(model, fetch_env, trusting=bundle is not None)],
                "volumes": [{"name": mount["name"], "emptyDir": {}}],
            }
        variable = {"name": model.variable, "value": model.path}
        pod["containers"] = [{"name": "ray", "env": [variable], "volumeMounts": [mount | {"readOnly": True}]}]
        patch = merged(patch, {"spec": pod})
    return patch


def _claim_and_folder(source: str | Deferred) -> tuple[str | Deferred, str | Deferred]:
    def parts(known: str) -> tuple[str, str, str]:
        return known.removeprefix("pvc://").removesuffix("/").partition("/")

    return when_known(source, lambda known: parts(known)[0]), when_known(source, lambda known: parts(known)[2])


def _fetch(model: ModelFiles, image: str | Deferred, mount: Json, trusting: bool) -> Json:
    if model.source_kind in ("gs", "s3"):
        image, options = RCLONE_IMAGE, _rclone_options(model)
    else:
        given = [("sha256", model.sha256), ("endpoint", model.endpoint), *(("include", name) for name in model.include)]
        options = [_option(name, value) for name, value in given if value is not None]
    mounts = [mount, dict(TRUST_MOUNT)] if trusting else [mount]
    args = [model.source, model.path, *options]
    return init_container(f"fetch-{mount['name']}", image, _SCRIPTS[model.source_kind], args, mounts)


def _rclone_options(model: ModelFiles) -> list[str | Deferred]:
    options: list[str | Deferred]
    if model.source_kind == "gs":
        options = ["--gcs-anonymous" if model.anonymous else "--gcs-env-auth"]
        if model.endpoint is not None:
            api = when_known(model.endpoint, lambda known: re.sub(r"(/storage/v1)?/?$", "/storage/v1/", known, count=1))
            options.append(_option("gcs-endpoint", api))
    else:
        # With neither keys nor `env-auth`, rclone signs nothing.
        options = [] if model.anonymous else ["--s3-env-auth"]
        if model.endpoint is None:
            options.append("--s3-provider=AWS")
        else:
            options += ["--s3-provider=Other", _option("s3-endpoint", model.endpoint)]
    # For rclone a pattern starts at the root only after `/`, and it takes `**` to cross folders.
    return [*options, *("--include=/" + re.sub(r"\*+", "**", pattern) for pattern in model.include)]


def _option(name: str, value: str | Deferred) -> str | Deferred:
    option: str | Deferred = when_known(value, lambda known: f"--{name}={known}")
    return option


def _fetch_environment(model: ModelFiles, inherited: Json, trusting: bool) -> Json:
    env, env_from = list(inherited.get("env", [])), list(inherited.get("envFrom", []))
    if model.secret is not None:
        # `env` wins over `envFrom`, so the service's credentials would hide the Secret's.
        env = [variable for variable in env if variable["name"] not in _CREDENTIALS]
        env_from.append({"secretRef": {"name": model.secret}})
    if trusting:
        # Python and Go both read this one.
        env = [variable for variable in env if variable["name"] != "SSL_CERT_FILE"]
        env.append({"name": "SSL_CERT_FILE", "value": TRUST_FILE})
    return {name: entries for name, entries in (("env", env), ("envFrom", env_from)) if entries}
