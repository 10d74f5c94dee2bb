"""Reads YAML the way Spring Boot does: relaxed keys, placeholders and environment overrides."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count, islice, takewhile
from pathlib import Path
from typing import Any, ClassVar, get_args, get_origin

import yaml

from dsp_pipeline.config.base import Block, kebab, key_path, nearest, relaxed
from dsp_pipeline.errors import ConfigError, shorten

Tree = dict[str, Any]
KeyPath = tuple[str | int, ...]

_PLACEHOLDER = re.compile(r"\$\{([^${}:]+)(?::((?:[^{}]|\{[^{}]*\})*))?\}")
_MAX_BYTES = 1_000_000
_MAX_NODES = 100_000
_MAX_DEPTH = 10
_SECRET_KEYS = {"password", "secretkey"}


class _TextLoader(yaml.SafeLoader):
    """Keeps every scalar as typed, so the password 0123 and the column `no` stay text."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in found if tag.endswith((":null", ":merge"))]
        for first, found in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} appears twice in one block"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_text(path: Path, remedy: str) -> str:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ConfigError(f"{path} is over 1 MB, too large for a settings file. {remedy}")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. {remedy}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_yaml(path: Path) -> list[Tree]:
    """Returns the file's documents, in order."""
    text = read_text(path, "Name the settings file with --config or DSP_CONFIG.")
    try:
        # Aliases can make a small file endless, so they are counted before they are followed.
        if next(islice(_nodes(yaml.compose_all(text, _TextLoader)), _MAX_NODES, None), None):
            raise RecursionError
        documents = [d for d in yaml.load_all(text, _TextLoader) if d is not None]
    except RecursionError:
        raise ConfigError(f"{path} nests too deeply or repeats too much. Simplify it.") from None
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = re.sub(r"(alias|tag) '.*", r"\1", error.problem or "")
        raise ConfigError(
            f"{path}, line {line}: {problem}. Indent with spaces, and quote values that hold "
            "': ' or start with a symbol."
        ) from None
    except yaml.YAMLError:
        raise ConfigError(f"{path} holds control characters. Save it as UTF-8 text.") from None
    if not all(isinstance(document, dict) for document in documents):
        raise ConfigError(f"{path} must hold `key: value` blocks, as examples/application.yaml.")
    return documents


def _nodes(nodes: Iterable[yaml.Node]) -> Iterator[yaml.Node]:
    for node in nodes:
        yield node
        if isinstance(node, yaml.MappingNode):
            yield from _nodes(chain.from_iterable(node.value))
        elif isinstance(node, yaml.SequenceNode):
            yield from _nodes(node.value)


def flatten(documents: Sequence[Tree]) -> dict[str, str]:
    """Returns the plain values by their relaxed dotted keys. A later document wins."""
    return {relaxed(key): value for document in documents for key, value in _leaves(document, ())}


def variable_for(key: str) -> str:
    """Returns the spelling that a key shares with the environment variable that overrides it."""
    return relaxed(re.sub(r"[.\[\]]", "", key))


def _block_in(annotation: Any) -> type[Block] | None:
    """Returns the block type inside `X`, `X | None` or `list[X]`."""
    candidates = (annotation, *get_args(annotation))
    return next((c for c in candidates if isinstance(c, type) and issubclass(c, Block)), None)


def merge(base: Tree, overlay: Tree) -> Tree:
    """Merges blocks key by key, and replaces lists and values whole."""
    merged = dict(base)
    for key, value in overlay.items():
        both_blocks = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merge(merged[key], value) if both_blocks else value
    return merged


@dataclass
class Binder:
    """Brings documents into the spelling of a model, noting what does not belong."""

    environment: Mapping[str, str]
    problems: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    #: This counts the characters that placeholders have brought in so far.
    substituted: int = 0

    def bind(self, model: type[Block], documents: Sequence[Tree]) -> Tree:
        tree: Tree = {}
        for document in documents:
            tree = merge(tree, self._respell(model, document, ()))
        variables = {relaxed(name): value for name, value in self.environment.items()}
        return self._fill(model, tree, (), flatten(documents), variables)

    def _respell(self, model: type[Block], node: Tree, path: KeyPath) -> Tree:
        fields = {relaxed(name): name for name in model.model_fields}
        tree: Tree = {}
        for written, value in node.items():
            key, dot, rest = str(written).partition(".")
            value = {rest: value} if dot else value
            if (name := fields.get(relaxed(key))) is None:
                if relaxed(key) not in map(relaxed, model.ignored):
                    # `password:x`, typed with no space, is a key that holds the password.
                    key = re.sub(r"(?s)([:=\s]).+", r"\1...", shorten(key, 100))
                    # So is the `y` of `{password: x,y}`.
                    if value is None and "..." not in key and fields.keys() & _SECRET_KEYS:
                        key = "(a key with no value)"
                    hint = nearest(key, map(kebab, model.model_fields))
                    self.unknown.append(f"{key_path((*path, key))}: unknown key.{hint}")
                continue
            here = (*path, kebab(name))
            block = _block_in(model.model_fields[name].annotation)
            if block and isinstance(value, dict):
                value = self._respell(block, value, here)
            elif block and isinstance(value, list):
                value = [
                    self._respell(block, item, (*here, i)) if isinstance(item, dict) else item
                    for i, item in enumerate(value)
                ]
            if value is not None:
                tree = merge(tree, {kebab(name): value})
        return tree

    def _fill(
        self, model: type[Block], node: Tree, path: KeyPath, properties: Tree, variables: Tree
    ) -> Tree:
        """Applies environment overrides and placeholders. A blank value counts as absent."""
        tree: Tree = {}
        for name, info in model.model_fields.items():
            here = (*path, kebab(name))
            value = node.get(kebab(name))
            block = _block_in(info.annotation)
            is_list = get_origin(info.annotation) is list
            if block is None:
                variable = variable_for(key_path(here))
                items = (variables.get(f"{variable}{index}") for index in count())
                override = variables.get(variable) or (is_list and list(takewhile(bool, items)))
                value = override or self.expand(value, here, properties)
                if is_list and isinstance(value, str) and value:
                    value = value.split(",")
            elif is_list and isinstance(value, list):
                value = [
                    self._fill(block, item, (*here, i), properties, variables)
                    if isinstance(item, dict)
                    else item
                    for i, item in enumerate(value)
                ]
            elif not is_list and isinstance(value, dict | None):
                value = self._fill(block, value or {}, here, properties, variables) or None
            else:
                value = self.expand(value, here, properties)
            if value is not None and value != "":
                tree[kebab(name)] = value
        return tree

    def expand(self, value: Any, path: KeyPath, properties: Tree) -> Any:
        if isinstance(value, list):
            return [self.expand(item, path, properties) for item in value]
        if isinstance(value, dict):
            return {key: self.expand(item, path, properties) for key, item in value.items()}
        return self._substitute(value, path, properties, 0) if isinstance(value, str) else value

    def _substitute(self, text: str, path: KeyPath, properties: Tree, depth: int) -> str:
        def replace(match: re.Match[str]) -> str:
            name = match[1].strip()
            default = match[2]
            found = self.environment.get(name, properties.get(relaxed(name), default))
            # A few keys that repeat each other can stand for more text than memory holds.
            self.substituted += len(found or "") + len(match[0])
            if depth > _MAX_DEPTH or self.substituted > _MAX_BYTES:
                raise ConfigError(
                    f"{key_path(path) or 'spring.profiles.active'}: its ${{...}} placeholders "
                    "refer to themselves, or repeat too much. Write the value out."
                )
            if name in self.environment:
                return self.environment[name]
            if found is None:
                # What only looks like a placeholder may be part of a password.
                shown = name if re.fullmatch(r"[A-Z][A-Z0-9_]*", name) else "in ${...}"
                self.problems.append(
                    f"{key_path(path)}: the variable {shown} is not set. "
                    "Set it, or give a default: ${NAME:value}."
                )
                return match[0]
            return self._substitute(found, path, properties, depth + 1)

        return _PLACEHOLDER.sub(replace, text)


def _leaves(node: Tree, path: KeyPath) -> Iterator[tuple[str, str]]:
    for key, value in node.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*path, str(key)))
        elif isinstance(value, str):
            yield key_path((*path, str(key))), value
