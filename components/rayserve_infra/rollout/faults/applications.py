"""Applications that Ray cannot import, start or keep healthy."""

import re
from collections.abc import Iterator

from rayserve_infra.kube.request import Request
from rayserve_infra.rollout.config import applications_in
from rayserve_infra.rollout.objects import name_of
from rayserve_infra.rollout.obstacles import SETTLE_S, Fault
from rayserve_infra.rollout.snapshot import Goal, Snapshot
from rayserve_infra.spec.model import Json

# The first that matches Ray's message: a pattern, a rule, a cause and a fix.
_CAUSES = (
    (
        r"(?:Deployment (?='[^']*' does not exist)|nonexistent deployment )'([^']*)'",
        "unknown-deployment",
        "its code has no deployment `{0}`",
        "use the name of its class, or the `name` in `@serve.deployment`; or remove that entry",
    ),
    (
        r"[Rr]untime.?[Ee]nv(ironment)?.?[Ss]etup|set ?up runtime env",
        "runtime-env",
        "its `runtime_env` cannot be set up",
        "correct its packages and addresses, or put them in the image",
    ),
    (
        r"No module named '([^']*)'",
        "missing-module",
        "there is no module `{0}`",
        "correct `import_path`, or put the module in every image, in `code` or in `runtime_env.pip`",
    ),
    (
        r"OutOfMemoryError|running low on memory",
        "out-of-memory",
        "a replica was killed for memory",
        "raise its group's `memory`, or put fewer replicas in each pod",
    ),
    (
        r"FileNotFoundError|No such file or directory",
        "missing-file",
        "a file is not where its code looks",
        "make the path in the code agree with the image or the mount",
    ),
    (
        r"failed to start|constructor failed",
        "constructor-failed",
        "a replica cannot start",
        "correct what its constructor or `reconfigure` raises",
    ),
    (r"", "deploy-failed", "Ray reports an error", "correct the code or the setting that it names"),
)
# Ray replaces a replica that fails its health check, and that often helps.
_RECOVERY_S = 60


def application_faults(goal: Goal, snapshot: Snapshot) -> Iterator[Fault]:
    for name, state in snapshot.applications.items():
        if state["status"] not in ("DEPLOY_FAILED", "UNHEALTHY"):
            continue
        failed = {
            key: found for key, found in state.get("deployments", {}).items() if found["status"] == state["status"]
        }
        said = "\n".join(part.get("message", "") for part in (state, *failed.values()))
        rule, cause, help = next(_explanations(said))
        if state["status"] == "UNHEALTHY":
            patience = SETTLE_S if "failed to start" in said else _RECOVERY_S
            yield Fault("unhealthy", f"application `{name}` is unhealthy: {cause}", help, said, patience)
        else:
            # An edit makes Ray import the application again by itself.
            is_fresh = not failed and goal.has_edited(snapshot)
            retry = () if snapshot.by_status or is_fresh else _redeploy(goal, snapshot, name, failed)
            yield Fault(rule, f"application `{name}` failed to deploy: {cause}", help, said, retry=retry)


def _explanations(said: str) -> Iterator[tuple[str, str, str]]:
    for pattern, rule, cause, help in _CAUSES:
        if match := re.search(pattern, said):
            yield rule, cause.format(*match.groups()), help


def _redeploy(goal: Goal, snapshot: Snapshot, name: str, failed: dict[str, Json]) -> list[Request]:
    """Sent its config again, Ray imports an application anew. It retries a constructor only if a setting changed."""
    configs = [snapshot.config]
    if failed:
        applications = applications_in(snapshot.config)
        overrides = {entry["name"]: entry for entry in applications[name].get("deployments", [])}
        for key, deployment in failed.items():
            period = deployment["deployment_config"]["health_check_period_s"] + 0.001
            overrides[key] = {**overrides.get(key, {"name": key}), "health_check_period_s": period}
        applications[name] = applications[name] | {"deployments": list(overrides.values())}
        configs.insert(0, snapshot.config | {"applications": list(applications.values())})
    return [Request("PUT", goal.dashboard(name_of(snapshot.attempt)), config) for config in configs]
