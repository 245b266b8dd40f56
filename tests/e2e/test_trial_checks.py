"""The checks, held against the real API server and the real Ray."""

import json

import yaml

from tests.checks.variations import passing_manifests
from tests.e2e.trial import NAMESPACE, ignoring, model


def test_whatever_passes_is_accepted_by_the_strict_dry_run(trial, tmp_path):
    distinct = {json.dumps(manifest, sort_keys=True): manifest for _, manifest in passing_manifests(11, 1200)}
    assert len(distinct) > 100
    for index, manifest in enumerate(distinct.values()):
        manifest["metadata"] |= {"name": f"drawn-{index}", "namespace": NAMESPACE}
    (tmp_path / "drawn.json").write_text(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [*distinct.values()]})
    )
    said = trial.kubectl("create", "--dry-run=server", "--validate=strict", f"--filename={tmp_path / 'drawn.json'}")
    assert said.count("created (server dry run)") == len(distinct)


def test_render_gives_the_objects_that_up_made(trial):
    trial.up()
    *maps, service, addresses = yaml.safe_load_all(trial.command("render", "stacks/Pulumi.dev.yaml").stdout)
    for rendered in (*maps, addresses):
        made = trial.get("configmap", rendered["metadata"]["name"])
        assert [made.get(key) for key in ("data", "binaryData")] == [
            rendered.get(key) for key in ("data", "binaryData")
        ]
    made = trial.get("rayservice", "trial")["spec"]
    assert made["serveConfigV2"] == service["spec"]["serveConfigV2"]
    [made_worker], [worker] = (spec["rayClusterConfig"]["workerGroupSpecs"] for spec in (made, service["spec"]))
    assert made_worker["template"]["spec"]["nodeSelector"] == worker["template"]["spec"]["nodeSelector"]


def test_a_service_that_fits_exactly_runs_and_one_more_replica_does_not(trial):
    def thirds(replicas):
        return model(num_replicas=replicas, max_surge_percent=0, ray_actor_options={"num_cpus": 0, "num_gpus": 0.33})

    assert "[update-stuck]" in trial.up(thirds(3), succeeds=False)
    trial.up(thirds(1))
    trial.up(thirds(3))
    refusal = trial.preview(thirds(4), succeeds=False)
    assert "stacks/Pulumi.dev.yaml:" in refusal
    assert "there is room for 3" in refusal
    trial.up(thirds(4), ignoring("replicas-do-not-fit"), succeeds=False)
    [deployment] = yaml.safe_load(trial.on_head("serve", "status"))["applications"]["app"]["deployments"].values()
    assert deployment["replica_states"] == {"RUNNING": 3, "STARTING": 1}
    trial.up()
