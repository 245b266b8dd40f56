"""Runtime environments that Ray would refuse or fail to build. Addresses are not repeated: they may hold a token."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from packaging.version import Version

from rayserve_infra.checks.subject import Subject
from rayserve_infra.findings import Finding, Location
from rayserve_infra.spec.deferred import leaves
from rayserve_infra.spec.runtime import Pip, RuntimeEnv, Uv

# Each with the minor version of Ray 2 that first took it.
_SCHEMES = {"https": 0, "s3": 0, "gs": 0, "file": 0, "gcs": 0, "azure": 48, "abfss": 50, "http": 56, "local": 60}
_ARCHIVES = {".zip": 0, ".tar.gz": 56, ".tgz": 56, ".tar.xz": 61}


def requirements(env: RuntimeEnv) -> Iterator[tuple[Location, object]]:
    """Each line, or the path of a file of them."""
    for key, given in (("pip", env.pip), ("uv", env.uv)):
        yield from (
            leaves(list(given.packages), (key, "packages"))
            if isinstance(given, Pip | Uv)
            else leaves(given or [], (key,))
        )
    yield from (line for line in leaves(env.conda, ("conda",)) if "dependencies" in line[0])


def check_runtime_envs(subject: Subject) -> Iterator[Finding]:
    for at, env in subject.parts(RuntimeEnv):
        yield from _check_address((*at, "working_dir"), env.working_dir, _ARCHIVES, subject.ray)
        for index, module in enumerate(env.py_modules or ()):
            yield from _check_address((*at, "py_modules", index), module, _ARCHIVES | {".whl": 0}, subject.ray)
        for where, line in requirements(env):
            yield from _check_ray_pin((*at, *where), line, subject.ray)
        ships = len(at) == 3 and at[0] == "applications" and subject.config.applications[int(at[1])].code is not None
        given = {key for key in env.model_fields_set - {"extra"} if getattr(env, key)} | ({"code"} if ships else set())
        clash = sorted(env.model_fields_set & {"pip", "uv", "conda"})
        for key in given & {"container", "image_uri"}:
            clash = [key, *sorted(given - {key, "config", "env_vars"})]
        if len(clash) > 1:
            yield Finding(
                "runtime-env-clash", at, f"Ray does not allow `{clash[0]}` with `{clash[1]}`", "keep one of them"
            )


def _check_address(at: Location, address: object, archives: dict[str, int], ray: Version) -> Iterator[Finding]:
    if not isinstance(address, str):
        return
    try:
        scheme, _, path, *_ = parts = urlsplit(address)
    except ValueError:
        yield Finding("bad-archive", at, "is not a valid address", "give a URL, as in https://HOST/code.zip")
        return
    suffix = next((suffix for suffix in archives if (path or parts.netloc).endswith(suffix)), None)
    if len(scheme) < 2 or "://" not in address:
        help = "ship the folder with `code`, or give the URL of a zip; for a folder in the image, use local:///PATH"
        yield Finding("local-path", at, "is a local path, which Ray takes only from a job", help)
    elif scheme not in _SCHEMES:
        yield Finding("bad-archive", at, f"Ray cannot fetch from {scheme}://", "use https://, s3:// or gs://")
    elif scheme != "local" and suffix is None:
        yield Finding("bad-archive", at, "is not the address of an archive", "point it at a file that ends in .zip")
    elif ray.release < (2, since := max(_SCHEMES[scheme], archives.get(suffix or "", 0))):
        what = f"{scheme}://" if since == _SCHEMES[scheme] else suffix
        message = f"Ray takes {what} from 2.{since}, and this is {ray}"
        yield Finding("field-too-new", at, message, "use a zip at https://, s3:// or gs://, or a newer Ray")


def _check_ray_pin(at: Location, line: object, ray: Version) -> Iterator[Finding]:
    if not (isinstance(line, str) and re.match(r"\s*ray\b", line, re.IGNORECASE)):
        return
    from packaging.requirements import InvalidRequirement, Requirement  # Slow to import, and seldom needed.

    try:
        wanted = Requirement(line.partition(" #")[0])
    except InvalidRequirement:
        return
    if wanted.name.lower() == "ray" and not wanted.marker and not wanted.specifier.contains(ray, prereleases=True):
        message = (
            f"asks for Ray {wanted.specifier}, but the cluster runs {ray}, and Ray refuses to change its own version"
        )
        yield Finding("ray-pinned", at, message, "remove it: the image has Ray")
