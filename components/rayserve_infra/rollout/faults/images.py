"""Images that a node cannot pull."""

import re
from collections.abc import Iterator

from rayserve_infra.rollout.objects import containers, describe, last_seen_at
from rayserve_infra.rollout.obstacles import SETTLE_S, Fault
from rayserve_infra.rollout.snapshot import Snapshot
from rayserve_infra.spec.model import Json

_PULL_FAULTS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_PULL_SECRET = "name a Secret in `pull_secrets`, which become the pods' `imagePullSecrets`"
# The first that matches the container runtime's message: a pattern, a rule, a cause and a fix.
_CAUSES = (
    (
        r"no match for platform|no matching manifest",
        "image-platform",
        "it is built for another kind of processor",
        "build it for the node's, as with `docker build --platform linux/amd64`",
    ),
    (
        r"repository does not exist or may require",
        "image-credentials",
        "the registry says that it is private or does not exist",
        f"check its name; if it is private, {_PULL_SECRET}",
    ),
    (
        r"40[13] (Unauthorized|Forbidden)|unauthorized|denied|authorization failed|no basic auth",
        "image-credentials",
        "the registry wants credentials that the node lacks",
        f"{_PULL_SECRET}, or let the nodes' account read the registry",
    ),
    (
        r"not found|manifest unknown|name unknown|invalid reference|InvalidImageName",
        "image-name",
        "there is no image of that name and tag",
        "correct `image`, or push it",
    ),
    (
        r"dial tcp|no such host|x509|tls:|HTTP response to HTTPS|proxyconnect",
        "registry-unreachable",
        "its node cannot reach the registry",
        "give the nodes a route, a proxy or the registry's CA, or use a mirror. `docker pull` on your machine proves "
        "nothing: a node has its own network and trust, in kind and minikube too, which can load the image instead",
    ),
    (r"ErrImageNeverPull", "image-name", "the node lacks it, and the pull policy is Never", "load it onto the node"),
)
_PASSING_TROUBLE_S = 120


def pull_faults(snapshot: Snapshot, pod: Json) -> Iterator[Fault]:
    for container in containers(pod):
        waiting = container.get("state", {}).get("waiting", {})
        if waiting.get("reason") not in _PULL_FAULTS:
            continue
        image, said = container["image"], waiting.get("message", "")
        # An older kubelet gives the reason only in an event, once it backs off.
        failures = [event for event in snapshot.events_of(pod, "Failed") if f'"{image}":' in event["message"]]
        said = failures[-1]["message"] if failures else said
        # The status keeps the last failure while the next pull runs.
        pulls = [event for event in snapshot.events_of(pod, "Pulling") if f'"{image}"' in event["message"]]
        if failures and pulls and last_seen_at(pulls[-1]) > last_seen_at(failures[-1]):
            continue
        is_blip = "timeout" in said and sum(event.get("count") or 1 for event in failures) == 1
        # The image's own name may hold any of the words.
        words = re.sub(r'\\?"[^"]*"', "", f"{waiting['reason']} {said}").replace(image, "")
        start = f"{describe(pod)} cannot pull {image}"
        for pattern, rule, cause, help in _CAUSES:
            if re.search(pattern, words, re.IGNORECASE):
                yield Fault(rule, f"{start}: {cause}", help, said, _PASSING_TROUBLE_S if is_blip else SETTLE_S)
                break
        else:
            yield Fault("image-pull", start, "check the registry's health and limits", said, _PASSING_TROUBLE_S)
