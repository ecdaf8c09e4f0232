"""Writes a graph as the JSON that MXNet 1.x and 2.0 read."""

from __future__ import annotations

import json
from typing import Any

from mlarr import util
from mlarr.symbol._nodes import Heads, Node, is_note, ordered, rebuilt

# The last release of 1.x. It warns of files from later ones.
_VERSION = 10901


def without_amp_casts(heads: Heads) -> Heads:
    def skip(node: Node, inputs: Heads) -> Heads | None:
        return inputs if node.op and node.op.name in ("amp_cast", "amp_multicast") else None

    return rebuilt(heads, skip)


def all_attributes(node: Node) -> dict[str, str]:
    # MXNet would hand any other key of a call to the operator, which refuses it.
    plain = node.op is None
    notes = {key if plain or is_note(key) else f"__{key}__": v for key, v in node.notes.items()}
    return dict(sorted({**notes, **node.attributes}.items()))


def _document(heads: Heads) -> dict[str, Any]:
    nodes = ordered(heads)
    numbers = {node: number for number, node in enumerate(nodes)}

    def references(entries: Heads) -> list[list[int]]:
        return [[numbers[node], number, 0] for node, number in entries]

    def record(node: Node) -> dict[str, Any]:
        fields = {
            "op": "null" if node.op is None else node.op.name,
            "name": node.name,
            "attrs": all_attributes(node),
            "inputs": references(node.inputs),
            "subgraphs": [*map(_document, node.subgraphs)],
        }
        return {key: value for key, value in fields.items() if value or key in ("name", "inputs")}

    return {
        "nodes": [*map(record, nodes)],
        "arg_nodes": [numbers[node] for node in nodes if node.op is None],
        "heads": references(heads),
    }


def write(heads: Heads) -> str:
    document = _document(heads)
    shape_mode = {"is_np_shape": ["int", 1]} if util.is_np_shape() else {}
    document["attrs"] = {**shape_mode, "mxnet_version": ["int", _VERSION]}

    def text(value: Any) -> str:
        # MXNet's reader knows no \u escapes.
        return json.dumps(value, ensure_ascii=False)

    nodes = ",\n".join(f"    {text(node)}" for node in document.pop("nodes"))
    rest = ",\n".join(f"  {text(key)}: {text(value)}" for key, value in document.items())
    return f'{{\n  "nodes": [\n{nodes}\n  ],\n{rest}\n}}\n'
