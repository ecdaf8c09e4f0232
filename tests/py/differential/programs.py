"""A program is lines of Python, so that a failure prints as its own reproducer."""

import dataclasses
import enum
import math
import re

import numpy


class Nature(enum.Enum):
    """How a step treats the rounding errors of its operands."""

    MOVES = "adds none"
    ROUNDS = "adds none to small whole numbers"
    APPROXIMATES = "always adds some"
    JUMPS = "may turn the least into any difference"


@dataclasses.dataclass(frozen=True)
class Input:
    name: str
    dims: tuple  # Names of sizes, or 1.
    dtype: str


@dataclasses.dataclass(frozen=True)
class Step:
    """Defines `name` as the expression `text`, or writes to `name` with that statement."""

    name: str
    text: str
    nature: Nature
    dtype: str
    kind: str = "value"  # Or "view", or "write".

    @property
    def reads(self):
        return list(dict.fromkeys(re.findall(r"\bv\d+\b", self.text)))

    @property
    def line(self):
        return self.text if self.kind == "write" else f"{self.name} = {self.text}"


@dataclasses.dataclass(frozen=True)
class Program:
    seed: int
    inputs: tuple
    steps: tuple
    outputs: tuple
    sizes: tuple  # The program runs once with each dict of sizes.

    @property
    def names(self):
        return list(dict.fromkeys(each.name for each in (*self.inputs, *self.steps)))

    @property
    def source(self):
        lines = [f"def program({', '.join(each.name for each in self.inputs)}):"]
        lines += [step.line for step in self.steps]
        return "\n    ".join([*lines, f"return [{', '.join(self.outputs)}]"])

    def function(self, **names):
        names["math"] = math
        exec(self.source, names)
        return names["program"]

    def __str__(self):
        inputs = [f"# {each.name}: {each.dtype}{list(each.dims)}" for each in self.inputs]
        return "\n".join([f"# seed {self.seed}, sizes {self.sizes}", *inputs, self.source])


def is_float(dtype):
    return "float" in dtype


def data_for(seed, spec, sizes):
    """Floats are quarters, which every dtype holds. A third of all elements are zero."""
    rng = numpy.random.default_rng([seed, int(spec.name[1:])])
    shape = [sizes.get(dim, dim) for dim in spec.dims]
    if is_float(spec.dtype):
        values = rng.integers(-8, 9, shape) / 4
    else:
        values = rng.integers(0 if spec.dtype.startswith("u") else -5, 6, shape)
    return numpy.asarray(values * (rng.random(shape) < 0.7)).astype(spec.dtype)
