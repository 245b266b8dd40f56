"""Runs rendered containers as processes, with a folder for each volume."""

import os
import re
import subprocess
import sys
from pathlib import Path

from rayserve_infra.manifests.pods.init_container import SCRIPTS_VOLUME
from rayserve_infra.manifests.pods.model_files import preparation_patch, preparation_scripts
from rayserve_infra.spec.model_files import ModelFiles
from tests.builders import write


class Pod:
    def __init__(self, root, *, bundle=None, env=None, **settings):
        models = [ModelFiles(**settings)] if settings else []
        inherited = {"env": [{"name": name, "value": value} for name, value in (env or {}).items()]}
        self.root, self.spec = root, preparation_patch(models, bundle, "ray", inherited)["spec"]
        for volume in self.spec["volumes"]:
            (root / volume["name"]).mkdir(parents=True, exist_ok=True)
        write(root / SCRIPTS_VOLUME, preparation_scripts(models, bundle))

    def run(self, container, *command):
        mounts = {mount["mountPath"]: self.root / mount["name"] for mount in container["volumeMounts"]}
        env = {"PATH": os.pathsep.join([str(self.root / "bin"), str(Path(sys.executable).parent), os.defpath])}

        def local(text):
            text = re.sub(r"\$\$|\$\((\w+)\)", lambda found: env.get(found[1], found[0]) if found[1] else "$", text)
            for path, folder in mounts.items():
                if f"{text}/".startswith(f"{path}/"):
                    return f"{folder}{text.removeprefix(path)}"
            return text

        for variable in container.get("env", []):
            env[variable["name"]] = local(variable["value"])
        command = command or [local(word) for word in container["command"] + container["args"]]
        return subprocess.run(command, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=90)

    def in_ray(self, *command):
        return self.run(self.spec["containers"][0], *command)

    def prepare(self):
        """The log of the init containers, which must succeed."""
        results = [self.run(container) for container in self.spec["initContainers"]]
        log = "".join(result.stdout for result in results)
        assert not any(result.returncode for result in results), log
        return log

    def failure(self):
        """The log of the first init container that fails, which must end in a cause and a fix."""
        results = (self.run(container) for container in self.spec["initContainers"])
        log = next(result.stdout for result in results if result.returncode)
        assert re.search(r"^error: .+\nhelp: .+\n", log, re.MULTILINE), log
        assert "Traceback" not in log
        return log

    def files(self):
        """What the code finds in `$MODEL_PATH`."""
        folder = Path(self.in_ray("printenv", "MODEL_PATH").stdout.strip())
        return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
