"""`make demo`: the dev stack on a real cluster, and a question for its model."""

import hashlib
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from sandbox import project
from sandbox.cluster import control
from sandbox.parts.packages import KUBECTL
from sandbox.parts.part import Part, get_all
from sandbox.project import Project
from sandbox.system import CACHE, SandboxError, locked, run, step

QUESTION = {
    "query": "How do I reset my password?",
    "sentences": [
        "The train leaves at noon.",
        "I forgot my login and need a new one.",
        "Bananas are rich in potassium.",
    ],
}


def demo(context: str | None, model_url: str | None) -> None:
    with locked("demo"):
        stack = _on_own_cluster(context, model_url) if context else _on_local_cluster()
        _pulumi(stack, "up")
        service = stack.outputs("dev")["services"]["embedder"]
        answer = _ask(stack, service["forward_serve_command"])
    print(f"\nWhich is closest to {QUESTION['query']!r}? {answer['model']} says:")
    for entry in answer["ranking"]:
        print(f"  {entry['score']:6.3f}  {entry['sentence']}")
    _print_next_steps(stack, service, context)


def down(context: str | None) -> None:
    with locked("demo"):
        if context is None:
            for cluster in control.LocalCluster.all():
                with step(f"Stopping the local cluster `{cluster.name}`"):
                    project.clear_killed_run(cluster.project_folder)
                    cluster.stop()
        elif _state_folder(context).exists():
            stack = _project_for(context)
            _pulumi(stack, "destroy")
            shutil.rmtree(stack.folder)


def _pulumi(stack: Project, action: str) -> None:
    # A run that was killed may have made objects that its state lacks.
    stack.env["PULUMI_K8S_UPSERT_EXISTING_OBJECTS"] = "true"
    flags = ("--yes", "--skip-preview", "--suppress-outputs", "--stack=dev")
    if stack.was_interrupted("dev"):
        with step("Picking up after an interrupted run"):
            run("pulumi", "refresh", "--clear-pending-creates", *flags, env=stack.env, cwd=stack.folder)
    with step(f"pulumi {action} --stack dev"):
        if stack.pulumi(action, *flags, show=True).returncode:
            raise SandboxError(f"`pulumi {action}` failed; its reason is above")


def _state_folder(context: str) -> Path:
    return CACHE / "demos" / hashlib.sha256(context.encode()).hexdigest()[:10]


def _project_for(context: str) -> Project:
    # Under the project's own name, the demo would pass for the user's real dev stack and take its objects over.
    return Project(_state_folder(context), None, name="rayserve-demo")


def _announce(minutes_to_deploy: float, *parts: Part) -> None:
    minutes = minutes_to_deploy + sum(part.minutes for part in set(parts) if not part.ready)
    print(f"This run takes up to about {minutes:.0f} min on two cores. Downloads and builds are kept in {CACHE}.")


def _on_local_cluster() -> Project:
    cluster = control.LocalCluster("demo")
    _announce(1 if cluster.running else 3, *control.PARTS, *project.PARTS)
    get_all(*project.PARTS, *control.PARTS)
    cluster.start()
    stack = Project(cluster.project_folder, cluster.kubeconfig)
    stack.configure("dev", project.local_sources("embedder"))
    return stack


def _on_own_cluster(context: str, model_url: str | None) -> Project:
    _announce(10, *project.PARTS)
    run(KUBECTL.get() / "bin" / "kubectl", f"--context={context}", "--request-timeout=15s", "version")
    stack = _project_for(context)
    settings: dict[str, Any] = {"rayserve:context": context}
    if chart := project.given_chart():
        settings["rayserve:operator"] = {"chart": chart}
    if model_url:
        settings["rayserve:services"] = {"embedder": project.model_from(model_url)}
    stack.configure("dev", settings)
    return stack


def _ask(stack: Project, forward_command: str) -> dict[str, Any]:
    *command, ports = shlex.split(forward_command)
    any_free_port = ports[ports.index(":") :]
    with subprocess.Popen([*command, any_free_port], env=stack.env, stdout=subprocess.PIPE, text=True) as forward:
        try:
            address = re.search(r"127\.0\.0\.1:\d+", forward.stdout.readline() if forward.stdout else "")
            if not address:
                raise SandboxError(f"`{forward_command}` failed; its reason is above")
            body, headers = json.dumps(QUESTION).encode(), {"Content-Type": "application/json"}
            with build_opener(ProxyHandler({})).open(
                Request(f"http://{address[0]}/rank/", body, headers), timeout=60
            ) as reply:
                return dict(json.load(reply))
        finally:
            forward.terminate()


def _print_next_steps(stack: Project, service: dict[str, str], context: str | None) -> None:
    kubeconfig = "" if context else f" KUBECONFIG={shlex.quote(stack.env['KUBECONFIG'])}"
    example = json.dumps({"query": "a hot drink", "sentences": ["tea", "gravel"]})
    print(f"""
Use kubectl:
  export PATH={shlex.quote(str(KUBECTL.folder / "bin"))}:"$PATH"{kubeconfig}
  kubectl{f" --context={shlex.quote(context)}" if context else ""} get pods --all-namespaces
Call the model again:
  {service["forward_serve_command"]} &
  curl http://127.0.0.1:8000/rank/ -H 'Content-Type: application/json' -d {shlex.quote(example)}
Open the dashboard at http://127.0.0.1:8265, and give it the token:
  {service["forward_dashboard_command"]} &
  {service["read_token_command"]}
Remove it all:
  make down{f" CONTEXT={shlex.quote(context)}" if context else ""}""")
