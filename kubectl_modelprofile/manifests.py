"""Reads a ModelProfile from a file."""

import json
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from modelprofile.api.base import API_VERSION, GROUP, KIND, describe_errors
from modelprofile.api.spec import Spec

from .errors import CommandError
from .yaml_text import load_documents


def read_objects(path: Path) -> list[dict[str, Any]]:
    try:
        content = path.read_bytes()
        # PyYAML refuses JSON that is indented with tabs.
        documents = [json.loads(content)] if path.suffix.lower() == ".json" else load_documents(content)
    except OSError as error:
        raise CommandError(f"cannot read {path}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise CommandError(f"cannot parse {path}: {error}") from None
    return [each for document in documents for each in _items(document) if isinstance(each, dict)]


def _items(document: Any) -> list[Any]:
    """`kubectl get -o yaml` wraps objects in a List."""
    items = document.get("items") if isinstance(document, dict) else None
    return items if isinstance(items, list) else [document]


def choose_profile(objects: list[dict[str, Any]], path: Path) -> dict[str, Any]:
    """The file's one ModelProfile; Arena's config.json gives the profile that uses it."""
    if len(objects) == 1 and "model_path" in objects[0]:
        name = str(objects[0].get("model_name") or path.stem)
        return {"metadata": {"name": name}, "spec": {"model": {"configFile": str(path.absolute())}}}
    profiles = [document for document in objects if document.get("kind") == KIND]
    if not profiles and (others := [each for each in objects if _is_meant_as_profile(each)]):
        given = f"kind is {others[0]['kind']}" if others[0].get("kind") else "kind is missing"
        raise CommandError(f"{path}: {given}, and must be {KIND}")
    if len(profiles) != 1:
        kinds = sorted({str(each["kind"]) for each in objects if "kind" in each})
        only = f", only {', '.join(kinds)}" if kinds and not profiles else ""
        raise CommandError(f"{path} has {len(profiles)} objects of kind {KIND}{only}; give one, or Arena's config.json")
    (profile,) = profiles
    if profile.get("apiVersion") != API_VERSION:
        raise CommandError(f"{path}: apiVersion must be {API_VERSION}")
    for key in ("metadata", "spec"):
        if not isinstance(profile.get(key) or {}, dict):
            raise CommandError(f"{path}: {key} must be a mapping")
        profile[key] = profile.get(key) or {}
    return profile


def _is_meant_as_profile(document: dict[str, Any]) -> bool:
    is_ours = str(document.get("apiVersion")).startswith(GROUP)
    return is_ours or bool(get_close_matches(str(document.get("kind")).lower(), [KIND.lower()], cutoff=0.8))


def validate_spec(spec: dict[str, Any], origin: object) -> Spec:
    try:
        return Spec.model_validate(spec)
    except ValidationError as error:
        raise CommandError(f"{origin}: {describe_errors(error, 'spec')}") from None
