"""The exceptions and the warning that imbtk raises."""

from imbtk.core.errors import (
    ComponentError,
    FitError,
    ImbtkError,
    ImbtkWarning,
    InputError,
    ModelError,
    Note,
    TrackingError,
)

__all__ = [
    "ComponentError",
    "FitError",
    "ImbtkError",
    "ImbtkWarning",
    "InputError",
    "ModelError",
    "Note",
    "TrackingError",
]
