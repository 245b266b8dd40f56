"""Giving deployments the surge that the checks found room for."""

from collections.abc import Mapping

from rayserve_infra.findings import Location
from rayserve_infra.spec.serve import Application
from rayserve_infra.spec.service import ServiceSpec


def with_surge(service: ServiceSpec, percents: Mapping[Location, int]) -> ServiceSpec:
    def surging(index: int, app: Application) -> Application:
        own = {at[-1]: percent for at, percent in percents.items() if at[1] == index}
        deployments = [
            found.model_copy(update={"max_surge_percent": own[number]}) if number in own else found
            for number, found in enumerate(app.deployments)
        ]
        return app.model_copy(update={"deployments": deployments}) if own else app

    applications = [surging(index, app) for index, app in enumerate(service.applications)]
    return service.model_copy(update={"applications": applications}) if percents else service
