"""Finds the settings files and their profiles, and lays `--key=value` arguments over them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from dsp_pipeline.config.base import Block, describe
from dsp_pipeline.config.spring import Binder, Tree, flatten, read_yaml, variable_for
from dsp_pipeline.errors import ConfigError

B = TypeVar("B", bound=Block)
_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Found:
    files: list[Path]
    tree: Tree
    problems: list[str]
    warnings: list[str]

    def validate(self, model: type[B]) -> B:
        """Raises every problem at once."""
        problems = self.problems + [line for line in self.warnings if line.startswith("pipeline.")]
        try:
            settings = model.model_validate(self.tree)
        except ValidationError as error:
            reported = {problem.partition(":")[0] for problem in problems}
            invalid = [line for line in describe(error) if line.partition(":")[0] not in reported]
            # A misspelt key is the usual reason for a missing one.
            raise ConfigError(*dict.fromkeys(problems + invalid + self.warnings)) from None
        if problems:
            raise ConfigError(*dict.fromkeys(problems))
        return settings


def read_settings(
    model: type[Block],
    config: str | None,
    environment: Mapping[str, str],
    arguments: Sequence[tuple[str, str]] = (),
    default_profile: str = "default",
) -> Found:
    """Reads and merges the settings.

    Arguments beat the environment, which beats a profile's file, which beats the plain one.
    """
    given = [_as_document(arguments)]
    beaten = tuple(variable_for(key.partition("[")[0]) for key, _ in arguments)
    environment = {
        name: value
        for name, value in environment.items()
        if variable_for(name).rstrip("0123456789") not in beaten
    }
    files = _find_files(config or flatten(given).get("spring.config.location"), environment)
    documents = [document for path in files for document in read_yaml(path)]
    named = (
        environment.get("SPRING_PROFILES_ACTIVE")
        or flatten(documents + given).get("spring.profiles.active")
        or default_profile
    )
    binder = Binder(environment)
    profiles = re.findall(r"[\w.-]+", Binder(environment).expand(named, (), {}))
    for profile in profiles:
        for path in files:
            variants = (path.with_name(f"{path.stem}-{profile}{suffix}") for suffix in _SUFFIXES)
            documents += [d for variant in variants if variant.exists() for d in read_yaml(variant)]
    tree = binder.bind(model, [d for d in documents if _applies(d, profiles)] + given)
    problems = binder.problems
    if flatten([tree]).get("geoserver.enabled", "").lower() != "true":
        # Files commonly name GeoServer's credentials where it is not used.
        problems = [problem for problem in problems if not problem.startswith("geoserver.")]
    return Found(files, tree, problems, binder.unknown)


def _find_files(config: str | None, environment: Mapping[str, str]) -> list[Path]:
    named = config or environment.get("DSP_CONFIG") or environment.get("SPRING_CONFIG_LOCATION")
    files = []
    for location in (named or "optional:.,optional:config").split(","):
        optional = location.strip().startswith("optional:")
        path = Path(location.strip().removeprefix("optional:").removeprefix("file:"))
        if path.is_dir():
            candidates = [path / f"application{suffix}" for suffix in _SUFFIXES]
            path = next((found for found in candidates if found.exists()), candidates[0])
        if path.exists() or not optional:
            files.append(path)
    return files


def _applies(document: Tree, profiles: list[str]) -> bool:
    wanted = flatten([document]).get("spring.config.activate.onprofile")
    return wanted is None or bool(set(profiles) & set(re.split(r"[\s,|]+", wanted)))


def _as_document(arguments: Sequence[tuple[str, str]]) -> Tree:
    root: dict[Any, Any] = {}
    for key, value in arguments:
        parts = re.findall(r"\[([0-9]{1,6})\]|([^.\[\]]+)", key)
        path = [int(index) if index else name for index, name in parts]
        node: Any = root
        for part in path[:-1]:
            node = node.setdefault(part, {}) if isinstance(node, dict) else None
        if not path or not isinstance(node, dict) or isinstance(node.get(path[-1]), dict):
            raise ConfigError(f"--{key}: is not a key, or clashes with another argument.")
        # As in Spring, a repeated key gathers its values.
        node[path[-1]] = f"{node[path[-1]]},{value}" if path[-1] in node else value
    return {str(key): _with_lists(value) for key, value in root.items()}


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if all(isinstance(key, int) for key in node):
        return [_with_lists(node[index]) for index in sorted(node)]
    return {str(key): _with_lists(value) for key, value in node.items()}
