"""Draws a program step by step, keeping the steps that NumPy accepts."""

import copy
import dataclasses
import random

from .model import Model, Trust
from .programs import Input, Program, Step, data_for
from .steps import KINDS

FLOATS = ("float32",) * 6 + ("float64", "float64", "float16", "bfloat16")
OTHERS = ("int32", "int32", "int64", "int8", "uint8", "int16", "bool")
DIMS = "abc"
# Odd sizes leave parts of vectors and tiles.
SIZES = (2, 3, 4, 5, 7, 8, 9, 16, 17, 33)
MOST_AXES, MOST_ELEMENTS = 5, 20_000


@dataclasses.dataclass(frozen=True)
class Features:
    floats: tuple = FLOATS
    writes: bool = True
    writes_inputs: bool = True
    sparse: bool = True


@dataclasses.dataclass(frozen=True)
class Operand:
    name: str
    dtype: str
    shape: tuple
    trust: Trust

    @property
    def ndim(self):
        return len(self.shape)

    def __str__(self):
        return self.name


class Unfit(Exception):
    """No operand suits the step, or its result is of no use."""


class Draft:
    def __init__(self, seed, features):
        self.seed, self.features, self.rng = seed, features, random.Random(seed)
        self.sizes = dict(zip(DIMS, self.rng.sample(SIZES, len(DIMS)), strict=True))
        self.inputs = [self.draw_input(number) for number in range(self.choose(1, 2, 2, 3))]
        self.model = Model(self.inputs, [data_for(seed, each, self.sizes) for each in self.inputs])
        self.steps = []
        self.sparse = set()

    def choose(self, *options):
        return self.rng.choice(options)

    def chance(self, probability):
        return self.rng.random() < probability

    def shuffled(self, *items):
        return self.rng.sample(items, len(items))

    def axis(self, x):
        return self.rng.randrange(x.ndim)

    def dtype(self):
        return self.choose(*self.features.floats if self.chance(0.7) else OTHERS)

    def draw_input(self, number):
        dims = self.shuffled(*DIMS)[: self.choose(0, 1, 1, 2, 2, 2, 2, 3, 3)]
        dims = tuple(1 if self.chance(0.1) else dim for dim in dims)
        return Input(f"v{number}", dims, self.dtype())

    def pick(self, suits=lambda x: True):
        """Recent values are likelier, which makes long chains."""
        operands = [
            Operand(name, value.dtype, value.data.shape, value.trust)
            for name, value in self.model.values.items()
        ]
        operands = [each for each in operands if suits(each)]
        if not operands:
            raise Unfit
        return self.rng.choices(operands, [1.5**place for place in range(len(operands))])[0]

    def partner(self, x, suits=lambda y: True):
        def broadcasts(y):
            pairs = zip(x.shape[::-1], y.shape[::-1], strict=False)
            return all(a == b or 1 in (a, b) for a, b in pairs)

        return self.pick(lambda y: broadcasts(y) and suits(y))

    def is_writable(self, x):
        """A slice of a sparse array is no view."""
        is_input = any(each.name == x.name for each in self.inputs)
        return x.name not in self.sparse and (self.features.writes_inputs or not is_input)

    def add(self, text, nature, dtype, kind="value", name=None):
        step = Step(name or f"v{len(self.model.values)}", text, nature, dtype, kind)
        try:
            if kind == "write":
                self.check(self.rerun().run(step))
            else:
                trial = copy.copy(self.model)
                trial.values = dict(trial.values)
                self.check(trial.run(step))
        except (ValueError, IndexError, TypeError) as cause:
            raise Unfit from cause
        self.model.run(step)
        self.steps.append(step)
        if kind == "value" and ("stored" in text or self.sparse.intersection(step.reads)):
            self.sparse.add(step.name)
        return step.name

    def rerun(self):
        """A deep copy would part views from their bases."""
        model = Model(self.inputs, [data_for(self.seed, each, self.sizes) for each in self.inputs])
        for step in self.steps:
            model.run(step)
        return model

    @staticmethod
    def check(result):
        data = result.data
        if not result.trust.is_known or data.ndim > MOST_AXES or data.size > MOST_ELEMENTS:
            raise Unfit

    def finish(self):
        read = {name for step in self.steps if step.kind != "write" for name in step.reads}
        outputs = [name for name in self.model.values if name not in read or self.chance(0.2)]
        others = [{dim: self.choose(*few, *SIZES) for dim in DIMS} for few in ((), (0, 1) * 3)]
        sizes = (self.sizes, *others)
        return Program(self.seed, tuple(self.inputs), tuple(self.steps), tuple(outputs), sizes)


def draw_program(seed, features):
    draft = Draft(seed, features)
    # Most programs are dense, so that fusion sees them whole.
    allowed = {None: True, "writes": features.writes, "sparse": features.sparse and seed % 3 == 0}
    kinds, weights = zip(
        *[(f, weight) for f, weight, needs in KINDS if allowed[needs]], strict=True
    )
    length = draft.rng.randint(2, 10)
    while len(draft.steps) < length:
        try:
            draft.rng.choices(kinds, weights)[0](draft)
        except Unfit:
            continue
    return draft.finish()
