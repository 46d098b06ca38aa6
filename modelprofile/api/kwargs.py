"""What Kubernetes does to free-form values, such as a factory's keyword arguments."""

from typing import Any


def _parts(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def has_null(value: Any) -> bool:
    return value is None or any(map(has_null, _parts(value)))


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(part) for key, part in value.items() if part is not None}
    return [without_nulls(part) for part in value if part is not None] if isinstance(value, list) else value


def changed_by_kubernetes(kwargs: dict[str, Any]) -> bool:
    """kubectl apply drops nulls, and the server stores 1.0 as 1, has only 64 bits for an integer, and sorts keys."""
    return any(map(_changes, kwargs.values()))


def _changes(value: Any) -> bool:
    if isinstance(value, float):
        return value.is_integer()
    if isinstance(value, int):
        return abs(value) > 2**53
    is_unsorted = isinstance(value, dict) and list(map(str, value)) != sorted(map(str, value))
    return value is None or is_unsorted or any(map(_changes, _parts(value)))
