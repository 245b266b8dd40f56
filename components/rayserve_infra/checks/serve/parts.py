"""Finding the parts of a Serve config."""

from collections.abc import Iterator, Sequence

from rayserve_infra.findings import Location
from rayserve_infra.spec.runtime import ServeModel
from rayserve_infra.spec.serve import ServeConfig


def parts_of(model: ServeModel, at: Location = ()) -> Iterator[tuple[Location, ServeModel]]:
    """The model itself, and every one under it."""
    yield at, model
    for name in model.model_fields_set if at else model.model_fields_set & ServeConfig.model_fields.keys():
        value = getattr(model, name)
        if isinstance(value, ServeModel):
            yield from parts_of(value, (*at, name))
        elif isinstance(value, Sequence) and not isinstance(value, str):
            for index, item in enumerate(value):
                if isinstance(item, ServeModel):
                    yield from parts_of(item, (*at, name, index))
