"""Makes nodes from the arguments of a call, with their names and their missing inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from mlarr import attribute, error
from mlarr import name as names
from mlarr._classic import Operator
from mlarr._core.arguments import is_symbol
from mlarr.symbol._nodes import RESERVED_NOTES, Entry, Heads, Node, is_note

# How the inputs that an operator makes for itself start, where their names would not tell.
_INITIALIZERS = {
    ("BatchNorm", "moving_mean"): '["zero", {}]',
    ("BatchNorm", "moving_var"): '["one", {}]',
    ("LeakyReLU", "gamma"): '["constant", {"value": 0.25}]',
    ("UpSampling", "weight"): '["bilinear", {}]',
}


def single_entry(value: Any, op: str, role: str) -> Entry:
    if not is_symbol(value):
        raise error.TypeError(f"{op}: {role} must be a Symbol, got {type(value).__name__}")
    heads: Heads = value._heads
    if len(heads) != 1:
        raise error.ValueError(f"{op}: {role} must have one output, got {value.list_outputs()}")
    return heads[0]


def checked_notes(given: Mapping[str, Any], op: str) -> dict[str, str]:
    """The notes, with the reserved ones also under the keys that MXNet reads."""
    if hasattr(given.get("__init__"), "dumps"):
        given = {**given, "__init__": given["__init__"].dumps()}
    for key, value in given.items():
        if not isinstance(key, str) or not isinstance(value, str):
            raise error.ValueError(f"{op}: attributes must be strings, got {key!r}: {value!r}")
    return {**given, **{f"__{key}__": given[key] for key in RESERVED_NOTES if key in given}}


def compose(op: Operator, hint: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Node:
    """The node for `sym.<hint>(*args, **kwargs)`."""
    options = dict(kwargs)
    name = options.pop("name", None)
    # `out` says where values go, and a symbol has none.
    options.pop("out", None)
    notes = attribute.current().get(options.pop("attr", None))
    for key in [key for key in options if is_note(key) or key in RESERVED_NOTES]:
        notes[key] = str(options.pop(key))
    if name is not None and not isinstance(name, str):
        raise error.TypeError(f"{op.name}: name must be a string, got {name!r}")

    if op.is_variadic:
        args = [*args, *(options.pop(key) for key in list(options) if is_symbol(options[key]))]
    inputs, options = op.bind(args, options)
    if op.count is not None:
        options.setdefault(op.count, len(inputs))
    attributes = op.format(options)
    roles = op.input_names(attributes, sum(each is not None for each in inputs))
    given = dict(zip(roles if op.is_variadic else op.inputs, inputs, strict=False))
    unwanted = [role for role, value in given.items() if value is not None and role not in roles]
    if unwanted or len(given) < len(inputs):
        raise error.TypeError(f"{op.name}: with {attributes} it takes only the inputs {roles}")

    name = names.current().get(name, hint.lower())
    notes = checked_notes(notes, op.name)
    entries = [
        single_entry(given[role], op.name, role)
        if given.get(role) is not None
        else new_input(op, name, role, notes)
        for role in roles
    ]
    return Node(name, op, attributes, entries, notes)


def new_input(op: Operator, name: str, role: str, notes: Mapping[str, str]) -> Entry:
    """The variable for an input that the node `name` was not given."""
    variable = Node(f"{name}_{role}" if name else role, notes=dict(notes))
    if (op.name, role) in _INITIALIZERS:
        variable.notes["__init__"] = _INITIALIZERS[op.name, role]
    return Entry(variable)
