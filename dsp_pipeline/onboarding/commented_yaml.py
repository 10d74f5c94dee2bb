"""Writes YAML with a comment above each key that has a note."""

import io
import textwrap
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq


@dataclass(frozen=True)
class Noted:
    """A value with a comment above its key."""

    value: Any
    note: str


def guess(value: Any, reason: str) -> Noted:
    return Noted(value, f"GUESS: {reason}.")


def commented_yaml(heading: str, tree: dict[str, Any]) -> str:
    writer = YAML()
    text = io.StringIO()
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.width = 1_000_000
    writer.dump(_commented(tree, 0), text)
    return f"{textwrap.indent(_wrapped(heading), '# ')}\n{text.getvalue()}"


def _wrapped(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 90)


def _commented(node: Any, indent: int) -> Any:
    """Puts each note above its key."""
    if isinstance(node, list):
        items = CommentedSeq(_commented(item, indent + 2) for item in node)
        if not any(isinstance(item, dict) for item in node):
            items.fa.set_flow_style()
        return items
    if not isinstance(node, dict):
        return node
    block = CommentedMap()
    for key, item in node.items():
        value, note = (item.value, item.note) if isinstance(item, Noted) else (item, "")
        block[key] = _commented(value, indent + 2)
        if note:
            block.yaml_set_comment_before_after_key(key, _wrapped(note), indent)
    return block
