"""Where what runs is not what was declared."""

import logging

from rayserve_infra.findings import Location, dotted
from rayserve_infra.rollout.config import applications_in
from rayserve_infra.spec.deferred import leaves
from rayserve_infra.spec.model import Json
from rayserve_infra.spec.values import amount

# Kueue sets this as the object is stored, and takes it back when the cluster may start.
_KUEUES = ("rayClusterConfig", "suspend")


def lost_setting(declared: Json, stored: Json) -> str | None:
    """The first declared value that a Kubernetes object lacks. It may hold more, such as defaults."""
    theirs = dict(leaves(stored))
    lost = (at for at, value in leaves(declared) if at != _KUEUES and not _same(at, value, theirs.get(at)))
    return next(map(dotted, lost), None)


def _same(at: Location, ours: object, theirs: object) -> bool:
    # KubeRay writes the object back without its empty values, and with each quantity spelled its own way.
    if ours == theirs or not (ours or theirs):
        return True
    try:
        return bool({"resources", "sizeLimit", "size"} & set(at)) and amount(str(ours)) == amount(str(theirs))
    except ValueError:
        return False


def config_difference(config: Json, serve: Json) -> str | None:
    """The first setting in which Ray's Serve config is not this one.

    An equal `config_id` is not enough: it survives when someone copies the config, edits it and sends it.
    """
    # An application that was started from code has no config, and is none of our business.
    echoed = {name: app.get("deployed_app_config") for name, app in serve.get("applications", {}).items()}
    theirs = _settings({name: app for name, app in echoed.items() if app}, serve)
    ours = _settings(applications_in(config), config)
    if "config_id" in config and "applied_config_id" in serve:
        ours["config_id",], theirs["config_id",] = config["config_id"], serve["applied_config_id"]
    return next((dotted(at) for at in (*ours, *theirs) if ours.get(at) != theirs.get(at)), None)


def _settings(applications: Json, top: Json) -> dict[Location, object]:
    # Ray hands the top level's logging to the applications that have none, and echoes a level by its name.
    filled = {
        name: app | {"name": name, "logging_config": app.get("logging_config") or top.get("logging_config")}
        for name, app in applications.items()
    }
    named = {
        at: logging.getLevelName(value) if at[-2:] == ("logging_config", "log_level") and type(value) is int else value
        for at, value in leaves(filled)
    }
    # It keeps these as a set, in any order.
    for at in [at for at in named if at[-3:-1] == ("logging_config", "additional_log_standard_attrs")]:
        named[*at[:-1], str(named.pop(at))] = True
    return {**named, ("target_capacity",): top.get("target_capacity")}
