"""What the init containers that run a shipped script share."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from rayserve_infra.manifests.pods.environment import KUBELET_EXPANDS
from rayserve_infra.spec.deferred import Deferred, when_known
from rayserve_infra.spec.model import Json

SCRIPTS_VOLUME, SCRIPTS_PATH = "rayserve-scripts", "/rayserve/scripts"


@cache
def script(name: str) -> str:
    return (files("rayserve_infra") / "in_pod" / name).read_text("utf-8")


def init_container(
    name: str, image: str | Deferred, script: str, args: Sequence[str | Deferred], mounts: Sequence[Json]
) -> Json:
    return {
        "name": name,
        "image": image,
        "command": ["python3" if script.endswith(".py") else "sh", f"{SCRIPTS_PATH}/{script}"],
        "args": [when_known(arg, lambda known: re.sub(KUBELET_EXPANDS, "$$", known)) for arg in args],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
        "volumeMounts": [{"name": SCRIPTS_VOLUME, "mountPath": SCRIPTS_PATH, "readOnly": True}, *mounts],
        # Puts the cause into the pod's status.
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
