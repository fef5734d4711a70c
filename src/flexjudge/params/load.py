"""Find and read profiles and policies."""

import os
import re
from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from flexjudge.errors import InputError
from flexjudge.params.policy import Policy
from flexjudge.params.profile import Params
from flexjudge.params.section import suggest
from flexjudge.records.base import quoted, validated
from flexjudge.records.files import reading

BUNDLED = Path(__file__).parents[1] / "bundled"
DEFAULT_PROFILE = "laptop"
MAX_CHARACTERS = 200_000


def load_params(profile: str | None, overrides: Sequence[str] = ()) -> Params:
    """Read a profile, by name or from a file, and apply `dotted.key=value` overrides."""
    path = _profile_file(profile)
    return overridden(_read(path), overrides, str(path))


def written_sections(profile: str | None) -> set[str]:
    """Those on which the profile is not silent."""
    return {str(key).lower() for key in _read(_profile_file(profile))}


def template_files(profile: str | None, overrides: Sequence[str]) -> list[str]:
    """Those whose text `load_params` puts in the settings."""
    return list(_template_files(_applied(_read(_profile_file(profile)), overrides)).values())


def _profile_file(profile: str | None) -> Path:
    return _find(profile or os.environ.get("FLEXJUDGE_PROFILE") or DEFAULT_PROFILE, "profile", "params")


def load_around_a_judge(profile: str | None, overrides: Sequence[str]) -> Params:
    """For a judge with settings of its own. Overrides of those may not fit the profile's, and so are left out."""
    of_a_judge = re.compile(r"\s*(prompt|judge)\s*[.=]", re.IGNORECASE)
    return load_params(profile, [override for override in overrides if not of_a_judge.match(override)])


def load_policy(policy: str) -> Policy:
    path = _find(policy, "policy", "params/policies")
    return validated(Policy, _read(path), str(path))


def overridden(settings: dict[str, Any], overrides: Sequence[str], place: str) -> Params:
    settings = _applied(settings, overrides)
    for (name, key), path in _template_files(settings).items():
        settings = _with(settings, [name, key], {"text": _template_text(path, f"{name}.{key}")})
    return validated(Params, settings, f"{place} with --set" if overrides else place)


def _applied(settings: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {quoted(override)}: expected dotted.key=value.")
        # `@champion` is not YAML.
        value = text if text.startswith("@") else _parse(text, f"--set {key}")
        settings = _with(settings, key.strip().split("."), value)
    return settings


def _template_files(settings: dict[str, Any]) -> dict[tuple[str, str], str]:
    """Each template and system message that is given as a file, by its section and key."""
    found = {}
    for name, key in product(("prompt", "teacher"), ("template", "system")):
        section = settings.get(_key_in(settings, name))
        path = section.get(_key_in(section, key)) if isinstance(section, dict) else None
        if isinstance(path, str):
            found[name, key] = path
    return found


def _template_text(name: str, setting: str) -> str:
    if "{" in name or "\n" in name:
        key = setting.partition(".")[2]
        raise InputError(f"{setting} names a file. To give the prompt itself, write `{key}: {{text: ...}}`.")
    path = Path(name).expanduser()
    with reading(path), path.open(encoding="utf-8-sig") as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} is longer than the limit of {MAX_CHARACTERS:,} characters.")
    return text.strip()


def _key_in(section: dict[Any, Any], key: str) -> Any:
    """The key as the section spells it, in any letter case."""
    return next((known for known in section if str(known).lower() == key.lower()), key)


def _with(section: Any, keys: list[str], value: Any) -> Any:
    """A copy with one value replaced. Sections that a YAML anchor shares must not change together."""
    if not keys:
        return value
    section = section if isinstance(section, dict) else {}
    key = _key_in(section, keys[0])
    return {**section, key: _with(section.get(key), keys[1:], value)}


def _find(name: str, what: str, folder: str) -> Path:
    """A file as named, else the workspace's of that name, else the one that ships with the package."""
    if Path(name).suffix.lower() in (".yaml", ".yml", ".json") or "/" in name:
        return Path(name)
    known = {path.stem: path for root in (BUNDLED, Path()) for path in sorted((root / folder).glob("*.yaml"))}
    if name not in known:
        raise InputError(f"There is no {what} {quoted(name)} in {folder}/. {suggest(name, list(known))}")
    return known[name]


def _read(path: Path) -> dict[str, Any]:
    with reading(path), path.open(encoding="utf-8-sig") as file:
        settings = _parse(file.read(MAX_CHARACTERS + 1), str(path))
    if not isinstance(settings, dict):
        raise InputError(f"{path}: expected lines of `key: value`.")
    return settings


class _Constructor(SafeConstructor):
    def construct_scalar(self, node: Any) -> Any:
        """JSON escapes an emoji as two halves, which the YAML library leaves apart."""
        return super().construct_scalar(node).encode("utf-16", "surrogatepass").decode("utf-16")


@lru_cache(maxsize=32)
def _loaded(text: str) -> Any:
    """The parser is slow, and one command reads its profile and its policy several times."""
    # YAML 1.2, as DVC reads it: `1e-5` is a number and `no` is a word.
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    yaml.max_depth = 32
    return yaml.load(text)


def _parse(text: str, place: str) -> Any:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{place} is longer than the limit of {MAX_CHARACTERS:,} characters.")
    try:
        return deepcopy(_loaded(text))
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{place}{line} is not valid YAML: {error.problem}.") from None
    except (YAMLError, ValueError) as error:
        raise InputError(f"{place} is not valid YAML: {error}") from None
