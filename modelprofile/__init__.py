"""Find out why a PyTorch model is slow, and what to change.

    result = modelprofile.profile(model, images)
    result = modelprofile.analyze("trace.json.gz")
    modelprofile.compare(before, after)

The subpackages are the library that the operator, the runner and the command line share.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .interactive.functions import analyze, compare, profile
    from .interactive.results import ComparisonResult, ModelProfileError, Result

__all__ = ["ComparisonResult", "ModelProfileError", "Result", "analyze", "compare", "profile"]


def __getattr__(name: str) -> Any:
    """Loaded at first use, so that importing a subpackage stays quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(
        importlib.import_module(f".interactive.{'functions' if name.islower() else 'results'}", __name__), name
    )


def __dir__() -> list[str]:
    return __all__
