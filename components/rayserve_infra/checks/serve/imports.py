"""Import paths that lead to nothing."""

import re
from collections.abc import Iterator, Mapping

from rayserve_infra.checks.serve.runtime_env import requirements
from rayserve_infra.checks.subject import Pods, Subject
from rayserve_infra.findings import Finding, Location, nearest
from rayserve_infra.manifests.pods.scripts import AGE_VARIABLE
from rayserve_infra.spec.runtime import RuntimeEnv
from rayserve_infra.spec.serve import Application
from rayserve_infra.spec.values import OFFICIAL_IMAGE

_LLM_MODULE = "ray.serve.llm"
_MODULE_FILE = r"(\.py|(\.[^./]+)?\.so)"
_NAMES_AT_RUN_TIME = rb"import\s+\*|__getattr__|globals\(|locals\(|vars\(|setattr\(|exec\(|sys\.modules"


def check_imports(subject: Subject) -> Iterator[Finding]:
    files = {folder: code.files() for folder, code in subject.code.items()}
    is_stock = all(map(_is_stock, subject.groups))
    for index, app in enumerate(subject.config.applications):
        at = ("applications", index, "import_path")
        module, attribute = re.split(r"[:.](?=[^:.]*$)", app.import_path)
        env = app.runtime_env or RuntimeEnv()
        is_closed = is_stock and not _brings_modules(env)
        if module == _LLM_MODULE:
            yield from _check_llm(
                at,
                app,
                attribute,
                is_closed and not _installs_for_a_model(subject) and all(map(_lacks_llm, subject.groups)),
            )
        elif app.code in files:
            yield from _check_shipped(at, app, files[app.code], module, attribute, is_closed)
        elif app.code is None and is_closed and module.split(".")[0] != "ray":
            message = f"Ray's own image has no module `{module}`, and nothing brings it"
            help = "ship its folder with `code`, set `runtime_env.working_dir`, or use an image that has it"
            yield Finding("module-missing", at, message, help)


def _check_llm(at: Location, app: Application, builder: str, image_lacks_it: bool) -> Iterator[Finding]:
    if builder != "build_openai_app" and nearest(builder, ["build_openai_app"], cutoff=0.95):
        yield Finding("module-missing", at, f"`{_LLM_MODULE}` has no `{builder}`", "did you mean `build_openai_app`?")
    elif builder == "build_openai_app" and app.args is None:
        yield Finding("missing-setting", (*at[:-1], "args"), "is required", "add `args`, with its `llm_configs`")
    if image_lacks_it:
        message = f"Ray's plain image lacks the packages of `{_LLM_MODULE}`, such as vLLM"
        yield Finding("module-missing", at, message, "use rayproject/ray-llm, or an image with `ray[llm]`")


def _installs_for_a_model(subject: Subject) -> bool:
    return any(_brings_modules(env) for at, env in subject.parts(RuntimeEnv) if "args" in at)


def _lacks_llm(pods: Pods) -> bool:
    return "/ray-llm" not in str(pods.ray["image"])


def _is_stock(pods: Pods) -> bool:
    """Whether the pod has just the modules of Ray's own image."""
    ray = pods.ray
    mounts = (mount["mountPath"] for mount in ray.get("volumeMounts", []))
    has_more = any(not str(path).startswith(("/rayserve/", "/tmp/ray", "/dev/")) for path in mounts)
    is_official = isinstance(image := ray.get("image"), str) and re.match(f"{OFFICIAL_IMAGE}[:@]", image)
    steps = {"command", "args", "postStart"} & {*ray, *ray.get("lifecycle", ())}
    steps -= {"args"} if AGE_VARIABLE in str(ray.get("args")) else set()
    return bool(is_official) and not (has_more or "PYTHONPATH" in pods.env or steps)


def _brings_modules(env: RuntimeEnv) -> bool:
    sources = env.model_fields_set - {"env_vars", "config", "excludes", "pip", "uv"}
    return bool(sources) or any(requirements(env)) or "PYTHONPATH" in (env.env_vars or {})


def _check_shipped(
    at: Location, app: Application, files: Mapping[str, bytes], module: str, attribute: str, is_closed: bool
) -> Iterator[Finding]:
    path = module.replace(".", "/")
    source = files.get(f"{path}/__init__.py", files.get(f"{path}.py"))
    if source is not None:
        has_it = attribute.encode() in re.findall(rb"[\w\x80-\xff]+", source) or re.search(_NAMES_AT_RUN_TIME, source)
        if not has_it and attribute.isascii():
            meant = nearest(attribute, re.findall(r"^(?:def )?(\w+)", source.decode(errors="replace"), re.MULTILINE))
            help = f"did you mean `{meant}`?" if meant else "name the bound deployment, or a function that returns one"
            yield Finding("module-missing", at, f"the module `{module}` in {app.code} has no `{attribute}`", help)
        return
    top = path.split("/")[0]
    if top == "ray" or any(re.fullmatch(f"{re.escape(path)}({_MODULE_FILE}|/.*)", name) for name in files):
        return
    modules = {re.sub(r"(/__init__)?\.py$", "", name).replace("/", ".") for name in files if name.endswith(".py")}
    meant = min((name for name in modules if name.endswith(f".{module}")), default=None) or nearest(module, modules)
    # The shipped folder comes first on the path, so a package there hides any other of its name.
    is_sure = is_closed or f"{top}/__init__.py" in files or f"{top}.py" in files
    help = f"did you mean `{meant}:{attribute}`?" if meant else "check the path, the folder and its ignore files"
    message = f"{app.code} has no module `{module}`" + ("" if is_sure else ", so the image or a package must have it")
    yield Finding("module-missing", at, message, help, "error" if is_sure else "warning")
