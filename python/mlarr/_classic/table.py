"""The table of MXNet's operators, which `nd`, `sym` and symbol files share."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from inspect import Parameter
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from mlarr import error
from mlarr._classic.attributes import READERS, Reader, to_text
from mlarr._core.arguments import Shape
from mlarr._core.modes import current

if TYPE_CHECKING:
    from mlarr._core.dtypes import DType
    from mlarr.numpy import ndarray

type Attributes = Mapping[str, Any]
# A rule reads the attributes, with their defaults, as the fields of its first argument.
type Rule[T] = Callable[..., T]

REQUIRED: Any = Parameter.empty

# By every name and alias.
OPERATORS: dict[str, Operator] = {}


class Attribute(NamedTuple):
    read: Reader
    expected: str
    default: Any
    takes_none: bool


def _attribute(parameter: Parameter) -> Attribute:
    kind, _, rest = str(parameter.annotation).partition(" | ")
    read, expected = READERS.get(kind, READERS["Any"])
    takes_none = rest == "None" or kind == "Any" or kind not in READERS
    return Attribute(read, expected, parameter.default, takes_none)


@dataclass(eq=False)
class Operator:
    """A function on `np` arrays. Positional parameters are inputs, keyword-only ones attributes.

    It returns an array, or a list of them if `outputs` says that there are several.
    """

    function: Callable[..., Any]
    # The first is the one that files hold.
    names: tuple[str, ...]
    # Whether an optional input exists. Without a rule, it exists if it is given.
    present: Mapping[str, Rule[bool]] = field(default_factory=dict)
    # States that the operator writes, and that have no gradient.
    auxiliary: Rule[Sequence[str]] | Sequence[str] = ()
    # The attribute that repeats the number of inputs. The function does not get it.
    count: str | None = None
    # Attributes that cannot change a result. The function does not get them.
    hints: tuple[str, ...] = ()
    # The names of the outputs, or their number.
    outputs: Rule[Sequence[str] | int] | Sequence[str] | int = 1
    # From the shape of the first input, the shapes of others by name.
    shapes: Rule[Mapping[str, Shape]] | None = None
    # From the dtype of the first input, the dtypes of those that differ from it.
    dtypes: Rule[Mapping[str, DType]] | None = None
    # The names of a variadic operator's inputs, from their number, if not arg0, arg1, ...
    variadic_names: Rule[Sequence[str]] | None = None
    # Like `function`, but it writes the result into the first input.
    in_place: Callable[..., Any] | None = None
    # For one that runs the user's Python, and so cannot be compiled: like `function`, but the
    # results have only the right dtypes and shapes.
    stand_in: Callable[..., Any] | None = None

    @property
    def name(self) -> str:
        return self.names[0]

    @functools.cached_property
    def _parameters(self) -> list[Parameter]:
        return list(inspect.signature(self.function).parameters.values())

    @functools.cached_property
    def inputs(self) -> tuple[str, ...]:
        """Every input that the operator may have, unless it is variadic."""
        return tuple(p.name for p in self._parameters if p.kind < p.VAR_POSITIONAL)

    @functools.cached_property
    def required_inputs(self) -> tuple[str, ...]:
        required = {p.name for p in self._parameters if p.default is REQUIRED}
        return tuple(name for name in self.inputs if name in required)

    @functools.cached_property
    def is_variadic(self) -> bool:
        return any(p.kind is p.VAR_POSITIONAL for p in self._parameters)

    @functools.cached_property
    def attributes(self) -> dict[str, Attribute]:
        """In the order in which a call may give them after the inputs."""
        return {p.name: _attribute(p) for p in self._parameters if p.kind is p.KEYWORD_ONLY}

    @functools.cached_property
    def _required_attributes(self) -> frozenset[str]:
        return frozenset(key for key, each in self.attributes.items() if each.default is REQUIRED)

    @functools.cached_property
    def _takes_any_attribute(self) -> bool:
        return any(p.kind is p.VAR_KEYWORD for p in self._parameters)

    def bind(self, args: Sequence[Any], kwargs: Attributes) -> tuple[list[Any], dict[str, Any]]:
        """Sort a call's arguments into attributes and `inputs`, with None for a missing one."""
        if self.is_variadic:
            return list(args), dict(kwargs)
        named = dict(zip((*self.inputs, *self.attributes), args, strict=False))
        if len(named) < len(args):
            raise error.TypeError(
                f"{self.name}: takes at most {len(named)} positional arguments, got {len(args)}"
            )
        if not named.keys().isdisjoint(kwargs):
            raise error.TypeError(f"{self.name}: got {min(named.keys() & kwargs.keys())} twice")
        named.update(kwargs)
        return [named.pop(name, None) for name in self.inputs], named

    def parse(self, attributes: Attributes) -> dict[str, Any]:
        """The function's keyword arguments, from strings or values. Defaults are left out."""
        parsed = {}
        for key, value in attributes.items():
            attribute = self.attributes.get(key)
            if attribute is None:
                if self._takes_any_attribute:
                    parsed[key] = value
                elif key != self.count and key not in self.hints:
                    known = ", ".join([*self.attributes, *self.hints]) or "none"
                    raise error.TypeError(f"{self.name}: has no attribute {key!r}; it has {known}")
            elif (read := self._read(key, attribute, value)) is not None or attribute.takes_none:
                parsed[key] = read
        if not self._required_attributes <= parsed.keys():
            missing = ", ".join(sorted(self._required_attributes - parsed.keys()))
            raise error.TypeError(f"{self.name}: needs a value for {missing}")
        return parsed

    def _read(self, key: str, attribute: Attribute, value: Any) -> Any:
        if value is None or (type(value) is str and value == "None"):
            return None
        try:
            return attribute.read(value)
        except error.TracingError:
            raise
        except (TypeError, ValueError):
            raise error.ValueError(
                f"{self.name}: {key} must be {attribute.expected}, got {value!r:.200}"
            ) from None

    def format(self, attributes: Attributes) -> dict[str, str]:
        """The strings that a symbol keeps for `attributes`, which are checked."""
        parsed = self.parse(attributes)
        kept = {k: v for k, v in attributes.items() if k in parsed or k not in self.attributes}
        return {key: to_text(parsed.get(key, value)) for key, value in kept.items()}

    def settings(self, attributes: Attributes) -> SimpleNamespace:
        """Every attribute's value, as a field."""
        defaults = {key: attribute.default for key, attribute in self.attributes.items()}
        return SimpleNamespace(**{**defaults, **self.parse(attributes)})

    def input_names(self, attributes: Attributes, given: int = 0) -> list[str]:
        """The inputs of a node with these attributes, of which the user or a file gives `given`."""
        if self.is_variadic:
            if self.variadic_names is not None:
                return list(self.variadic_names(self.settings(attributes), given))
            return [f"arg{number}" for number in range(given)]
        settings = self.settings(attributes) if self.present else None
        names: list[str] = []
        for name in self.inputs:
            exists = name in self.required_inputs or len(names) < given
            if self.present[name](settings) if name in self.present else exists:
                names.append(name)
        return names

    def auxiliary_names(self, attributes: Attributes) -> Sequence[str]:
        names = self.auxiliary
        return names(self.settings(attributes)) if callable(names) else names

    def output_names(self, attributes: Attributes) -> list[str]:
        outputs = self.outputs
        named = outputs(self.settings(attributes)) if callable(outputs) else outputs
        if not isinstance(named, int):
            return list(named)
        if not 0 <= named <= _MOST_OUTPUTS:
            raise error.ValueError(f"{self.name}: cannot have {named} outputs")
        return ["output"] if named == 1 else [f"output{number}" for number in range(named)]

    def parameter_shapes(self, attributes: Attributes, data: Shape) -> dict[str, Shape]:
        """The shapes that follow from the first input's, also for inputs that do not exist."""
        if self.shapes is None:
            return {}
        settings = self.settings(attributes)
        try:
            return dict(self.shapes(settings, tuple(data)))
        except (IndexError, ZeroDivisionError):
            raise error.ValueError(
                f"{self.name}: data of shape {data} does not fit {self.format(attributes)}"
            ) from None

    def parameter_dtypes(self, attributes: Attributes, data: DType) -> dict[str, DType]:
        """The dtypes of the inputs that do not simply have the first one's."""
        return {} if self.dtypes is None else dict(self.dtypes(self.settings(attributes), data))

    def call(self, inputs: Sequence[Any], attributes: Attributes, out: Any = None) -> Any:
        """The function's result for what `bind` gave, with `np` arrays as the inputs.

        `out` is where the caller will put the result, which it may be already.
        """
        if current.trace is not None and current.trace.recorder is not None:
            return current.trace.recorder.operator(self, inputs, attributes)
        options = self.parse(attributes) if attributes or self._required_attributes else attributes
        if self.is_variadic:
            self._check_count(len(inputs), attributes)
        for number, value in enumerate(inputs):
            if value is None and number < len(self.required_inputs):
                raise error.TypeError(f"{self.name}: needs the input {self.inputs[number]}")
        try:
            if self.in_place is not None and out is inputs[0]:
                return self.in_place(*inputs, **options)
            return self.function(*inputs, **options)
        except error.MXNetError as failure:
            name_in_error(failure, self.name)
            raise

    def apply(self, inputs: Sequence[ndarray], attributes: Attributes) -> list[ndarray]:
        """A node's outputs, for inputs in the order of `input_names`."""
        ordered: Sequence[Any] = inputs
        if not self.is_variadic:
            names = self.input_names(attributes, len(inputs))
            if len(names) != len(inputs):
                raise error.ValueError(f"{self.name}: takes the inputs {names}, got {len(inputs)}")
            ordered = [*map(dict(zip(names, inputs, strict=True)).get, self.inputs)]
        result = self.call(ordered, attributes)
        return list(result) if isinstance(result, list | tuple) else [result]

    def _check_count(self, given: int, attributes: Attributes) -> None:
        stated = None if self.count is None else attributes.get(self.count)
        if stated is not None and str(stated) != str(given):
            raise error.ValueError(f"{self.name}: {self.count} is {stated}, got {given} inputs")
        if not given:
            raise error.TypeError(f"{self.name}: needs at least one input")


_MOST_OUTPUTS = 2**16
_OP_IN_MESSAGE = re.compile(r"^[\w.]+: ")


def name_in_error(failure: error.MXNetError, name: str) -> None:
    """Make an error from the functions behind an operator name the operator."""
    failure.args = (f"{name}: {_OP_IN_MESSAGE.sub('', str(failure))}",)


def operator[F: Callable[..., Any]](*names: str, **rules: Any) -> Callable[[F], F]:
    """Put a function in the table under MXNet's names. `rules` are fields of `Operator`."""

    def register(function: F) -> F:
        taken = OPERATORS.keys() & names
        if taken:
            raise error.ValueError(f"operator: {sorted(taken)} is in the table already")
        OPERATORS.update(dict.fromkeys(names, Operator(function, names, **rules)))
        return function

    return register


def with_signature(function: Any, inputs: Sequence[str], **attributes: tuple[str, Any]) -> Any:
    """Give a generic function these inputs, and attributes with these annotations and defaults."""
    parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in inputs]
    for name, (kind, default) in attributes.items():
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=kind))
    function.__signature__ = inspect.Signature(parameters)
    return function


def find(name: str) -> Operator:
    if name not in OPERATORS:
        raise error.NotImplementedError(f"mlarr has no operator {name!r}")
    return OPERATORS[name]


def alike(*names: str) -> Rule[Mapping[str, Shape]]:
    """A rule for inputs that have the first one's shape."""
    return lambda _, data: dict.fromkeys(names, tuple(data))
