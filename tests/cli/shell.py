"""The command line, run in the test's own process."""

import json

import yaml

from rayserve_infra import cli

STACK = """\
config:
  rayserve:context: kind
  rayserve:services:
    text:
      image: acme/model:1.4.0
      ray_version: "2.61.0"
      workers:
        - name: w
          cpu: 2
      applications:
        - name: app
          import_path: app:model
          deployments:
            - name: Model
              num_replicas: 2
              ray_actor_options: {num_cpus: 1}
"""


class Shell:
    """The command, in an empty folder."""

    def __init__(self, folder, capsys):
        self.folder, self._capsys = folder, capsys

    def run(self, *arguments):
        return cli.main(arguments), *self._capsys.readouterr()

    def on(self, content, *arguments, name="Pulumi.dev.yaml"):
        (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return self.run(*arguments, name)

    def check(self, content, name="Pulumi.dev.yaml"):
        code, out, _ = self.on(content, "check", "--format=json", name=name)
        return code, json.loads(out)["findings"]


def ray_service_in(rendered):
    [service] = (item for item in yaml.safe_load_all(rendered) if item["kind"] == "RayService")
    return service
