"""A service's calls to the cluster: the forecast before a change, and the wait after it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pulumi
from packaging.version import Version

from rayserve_infra.checks.rules import judged
from rayserve_infra.checks.service import Review
from rayserve_infra.findings import Refusal, refuse_errors
from rayserve_infra.kube.api import Api
from rayserve_infra.kube.takeover import claim_fields, is_foreign, require_consent
from rayserve_infra.resources.secrets import secret_texts
from rayserve_infra.rollout.config import applications_in, parse_config
from rayserve_infra.rollout.differences import lost_setting
from rayserve_infra.rollout.forecast import UNKNOWN, forecast, losing_overrides
from rayserve_infra.rollout.observe import ask_ray, observe
from rayserve_infra.rollout.refusals import check_change
from rayserve_infra.rollout.snapshot import Goal, Snapshot
from rayserve_infra.rollout.wait import Watch
from rayserve_infra.spec.deferred import leaves, map_leaves
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.service import ServiceSpec

_FORGETS_OVERRIDES_SINCE = Version("2.60.0")


@dataclass
class Rollout:
    component: pulumi.Resource
    service: ServiceSpec
    declared: Json
    """The RayService's spec, which may hold Outputs."""
    variables: Mapping[str, Any]
    review: Review
    _reimport: tuple[str, ...] = ()

    async def prepare(self, api: Api, namespace: str) -> None:
        """Writes only to take a RayService over, and never in a preview."""
        goal = Goal(self.service.name, namespace)
        if pulumi.runtime.is_dry_run():
            await self._forecast(api, goal)
            return
        path = goal.ray(f"rayservices/{goal.name}")
        if (stored := await api.get(path)) is None:
            return
        self._refuse_foreign(stored)
        declared = await _resolved(self.declared)
        if lost_setting(declared, stored["spec"]):
            self._refuse_doomed(declared, await observe(api, goal))
        if self.service.ray < _FORGETS_OVERRIDES_SINCE:
            texts = (spec.get("serveConfigV2") for spec in (stored["spec"], declared))
            self._reimport = losing_overrides(*(applications_in(parse_config(text)) for text in texts))
        if is_foreign(stored):
            await claim_fields(api, path)

    def _refuse_foreign(self, stored: Json) -> None:
        if stored and is_foreign(stored):
            require_consent(self.service.adopt)
            self._tell("takes over the RayService that is there")

    def _refuse_doomed(self, declared: Json, snapshot: Snapshot) -> None:
        refuse_errors(judged(check_change(self.service, self.review, declared, snapshot), self.service.checks))

    async def _forecast(self, api: Api, goal: Goal) -> None:
        try:
            snapshot = await observe(api, goal)
        except Refusal as refusal:
            self._warn(f"cannot tell what this change does to the service: {refusal.findings[0].message}")
            return
        self._refuse_foreign(snapshot.service)
        declared = await _resolved(self.declared)
        self._refuse_doomed(declared, snapshot)
        if snapshot.is_upgrading and snapshot.active:
            snapshot = replace(snapshot, serve=None)
            with suppress(Refusal):
                snapshot = replace(snapshot, serve=await ask_ray(api, goal, snapshot.active))
        for effect in forecast(self.service, declared, snapshot):
            (self._warn if effect.interrupts else self._tell)(effect.text)

    async def finish(self, api: Api, namespace: str, stored: Json, token: str | None) -> None:
        service = self.service
        goal = Goal(
            service.name, namespace, stored, service.upgrade_strategy == "recreate", self._reimport, token=token
        )
        watch = Watch(api, goal, self._show, self._tell, await secret_texts(self.variables.values()))
        if service.wait.enabled:
            await watch.until_serving(service.wait.timeout_s)
            self._show("suspended" if service.suspended else "serving")
        else:
            await watch.apply_without_waiting()
        if service.wait.enabled and watch.snapshot.blind:
            self._warn(
                f"judged by the RayService's status, as Ray cannot be asked ({watch.snapshot.ray_error}). "
                "That needs `get` on `services/proxy`, and a route from the API server to the pods"
            )
        if self._reimport and (watch.snapshot.by_status or not service.wait.enabled):
            self._warn(f"Ray {service.ray} keeps the last value of a setting that is removed; set the value you want")

    def _show(self, progress: str) -> None:
        pulumi.log.info(progress, self.component, ephemeral=True)

    def _tell(self, text: str) -> None:
        pulumi.log.info(text, self.component)

    def _warn(self, text: str) -> None:
        pulumi.log.warn(text, self.component)


async def _resolved(data: Json) -> Json:
    """Leaf by leaf, so that one unknown value hides no other."""
    outputs = {at: value for at, value in leaves(data) if isinstance(value, pulumi.Output)}
    known = {at: await value.future() if await value.is_known() else UNKNOWN for at, value in outputs.items()}
    return dict(map_leaves(data, known.get))
