"""Reads the JSON that any release of MXNet wrote, and checks all of it before it is used."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from mlarr import error
from mlarr._classic import OPERATORS, Operator, custom
from mlarr._core.files import as_path, reading
from mlarr._formats import foreign, params
from mlarr.symbol._compose import new_input
from mlarr.symbol._control_operators import CONTROL_OPERATORS
from mlarr.symbol._inference import declared
from mlarr.symbol._nodes import RESERVED_NOTES, Entry, Heads, Node, is_note
from mlarr.symbol._subgraphs import bodies

# A file that states no version is from 0.8 or earlier.
_UNSTATED_VERSION = 800
_DEEPEST_SUBGRAPH = 32
# MXNet 2.0 writes some attributes under other names than it reads.
_MISSPELLED = {"is_ascend_s": "is_ascend", "decimal": "decimals"}


class _Malformed(Exception):
    pass


def read_file(path: Any) -> Heads:
    source = f"load: {as_path(path, 'load')!r}"
    with reading(path) as file:
        start = file.read(foreign.START_SIZE)
        encoding = json.detect_encoding(start)
        # Another kind of file may be huge, so it is refused before it is read.
        if start.decode(encoding, "ignore").lstrip()[:1] not in ("{", ""):
            holds_arrays = start.startswith((params.MAGIC, b"PK\x03\x04"))
            cause = "it holds arrays" if holds_arrays else foreign.recognize(start)
            cause = cause or f"it starts with {start[:16]!r}"
            raise error.ValueError(f"{source} is not a symbol file: {cause}")
        data = start + file.read()
    try:
        return read(data.decode(encoding), source)
    except UnicodeDecodeError as cause:
        raise error.ValueError(f"{source} is damaged: {cause}") from None


def read(text: str, source: str) -> Heads:
    """`source` starts the message of an error."""
    if not text.strip():
        raise error.ValueError(f"{source} is empty")
    try:
        document = json.loads(text.removeprefix("\ufeff"), strict=False)
    except (ValueError, RecursionError) as cause:
        is_cut = text.count("{") > text.count("}")
        problem = "is truncated" if is_cut else "is not valid JSON"
        raise error.ValueError(f"{source} {problem}: {cause}") from None
    try:
        unknown = sorted({name for name in _operator_names(document, 0) if not _find(name)})
        if unknown:
            raise error.NotImplementedError(
                f"{source} has operators that mlarr lacks: {', '.join(unknown)}"
            )
        return _graph(document, _version(document))
    except _Malformed as cause:
        raise error.ValueError(f"{source} is not a valid symbol: {cause}") from None


def _find(name: str) -> Operator | None:
    return CONTROL_OPERATORS.get(name) or OPERATORS.get(name)


def _field(record: Any, key: str, kind: type, default: Any = None) -> Any:
    value = record.get(key, default) if isinstance(record, dict) else None
    if not isinstance(value, kind):
        raise _Malformed(f"expected a {kind.__name__} as {key!r} in {record!r:.80}")
    return value


def _operator_names(document: Any, depth: int) -> Iterator[str]:
    if depth > _DEEPEST_SUBGRAPH:
        raise _Malformed(f"subgraphs are nested more than {_DEEPEST_SUBGRAPH} deep")
    for record in _field(document, "nodes", list):
        name = _field(record, "op", str)
        if name == "Custom":
            op_type = _strings(record, "attrs", "attr", "param").get("op_type")
            name += "" if op_type in custom.DESCRIPTIONS else f" ({op_type})"
        if name != "null":
            yield name
        for subgraph in _field(record, "subgraphs", list, []):
            yield from _operator_names(subgraph, depth + 1)


def _version(document: Any) -> int:
    match _field(document, "attrs", dict, {}).get("mxnet_version"):
        case [_, int(version)]:
            return version
    return _UNSTATED_VERSION


def _graph(document: Any, version: int) -> Heads:
    nodes: list[Node] = []
    for number, record in enumerate(document["nodes"]):
        name = _field(record, "name", str)
        try:
            nodes.append(_node(name, record, nodes, version))
        except (_Malformed, error.MXNetError) as cause:
            raise _Malformed(f"node {number} ({name!r}): {cause}") from None
    heads = _entries(_field(document, "heads", list), nodes)
    if not heads:
        raise _Malformed("it has no outputs")
    return heads


def _entries(references: list[Any], nodes: list[Node]) -> list[Entry]:
    entries = []
    for reference in references:
        # Early files have no third number, which counts the writes to a variable.
        match reference:
            case [int(node), int(number)] | [int(node), int(number), int()]:
                if node in range(len(nodes)) and number in range(len(nodes[node].outputs)):
                    entries.append(Entry(nodes[node], number))
                    continue
        raise _Malformed(f"{reference!r:.80} is not an output of an earlier node")
    return entries


def _strings(record: Any, *keys: str) -> dict[str, str]:
    merged = {k: v for key in keys for k, v in _field(record, key, dict, {}).items()}
    # Other tools write numbers and lists as they are.
    return {key: value if isinstance(value, str) else str(value) for key, value in merged.items()}


def _node(name: str, record: Any, earlier: list[Node], version: int) -> Node:
    op = _find(record["op"])
    given = _strings(record, "param", "attr", "attrs")
    # Where "param" holds the operator's attributes, "attr" holds the user's.
    own = _strings(record, "attr") if "param" in record else {}
    attributes, notes = {}, {}
    for key, value in given.items():
        if op is None or is_note(key) or key in own or key.endswith(RESERVED_NOTES):
            notes[f"__{key}__" if key in RESERVED_NOTES else key] = value
        else:
            attributes[_MISSPELLED.get(key, key)] = value
    inputs = _entries(_field(record, "inputs", list, []), earlier)
    if op is None:
        if inputs:
            raise _Malformed("a variable has no inputs")
        variable = Node(name, notes=notes)
        declared(variable)
        return variable

    if version < 905 and op.name in ("argmax", "argmin") and attributes.get("axis") == "-1":
        del attributes["axis"]
    if op.name.startswith("_npx_") and op.name in CONTROL_OPERATORS and not attributes:
        raise _Malformed(f"MXNet 2.0 saved {op.name} without its attributes")
    op.parse(attributes)
    if op.is_variadic:
        op._check_count(len(inputs), attributes)
    roles = op.input_names(attributes, len(inputs))
    # Before 0.9, files left out the auxiliary states.
    missing = roles[len(inputs) :]
    if len(inputs) > len(roles) or not set(missing) <= set(op.auxiliary_names(attributes)):
        raise _Malformed(f"{op.name} takes the inputs {roles}, got {len(inputs)}")
    inputs += [new_input(op, name, role, {}) for role in missing]
    _pass_notes_on(notes, dict(zip(roles, inputs, strict=True)))
    subgraphs = [_graph(subgraph, version) for subgraph in record.get("subgraphs", ())]
    node = Node(name, op, attributes, inputs, notes, subgraphs)
    if op.name in CONTROL_OPERATORS:
        bodies({**op.parse(attributes), "subgraphs": subgraphs}, len(inputs))
    elif subgraphs:
        raise _Malformed(f"{op.name} has no subgraphs")
    return node


def _pass_notes_on(notes: dict[str, str], inputs: dict[str, Entry]) -> None:
    """Early files give a weight's `lr_mult` as `weight_lr_mult` of the operator's node."""
    for key in [key for key in notes if key.endswith(RESERVED_NOTES)]:
        for reserved in RESERVED_NOTES:
            entry = inputs.get(key.removesuffix(f"_{reserved}"))
            if entry is not None and entry.node.op is None:
                entry.node.notes[f"__{reserved}__"] = notes.pop(key)
