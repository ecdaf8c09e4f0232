"""Compares a program's gradients with finite differences of its model."""

import dataclasses
import functools
import math

import numpy

from mlarr import np

from . import model
from .programs import is_float
from .running import function_of, runs


def loss_of(xp, outputs):
    floats = [each for each in outputs if is_float(each.dtype.name)]
    return sum(xp.arctan(each / 4 + number).sum() for number, each in enumerate(floats))


def in_float64(program):
    """A cast to float32 would round the small steps away."""
    steps = [
        dataclasses.replace(step, text=step.text.replace("float32", "float64"))
        for step in program.steps
    ]
    return dataclasses.replace(program, steps=steps)


def moved_loss(program, data, number, direction, distance):
    moved = [*data[:number], data[number] + distance * direction, *data[number + 1 :]]
    return loss_of(numpy, [each.data for each in model.evaluate(program, moved)])


def smooth_slope(function, step=1e-7):
    """The slope at 0, or None if its estimates from either side and at two scales disagree."""
    here = function(0)
    slopes = [(function(each) - here) / each for each in (step, -step, 30 * step)]
    agree = all(math.isclose(each, slopes[0], rel_tol=1e-4, abs_tol=1e-4) for each in slopes)
    return (slopes[0] + slopes[1]) / 2 if agree else None


def check_gradients(program, differentiate):
    """`differentiate(loss, positions)` gives the function that computes the gradients."""
    rng = numpy.random.default_rng(program.seed)
    positions = [number for number, spec in enumerate(program.inputs) if is_float(spec.dtype)]
    function, wide = function_of(program), in_float64(program)
    gradients_at = differentiate(lambda *arrays: loss_of(np, function(*arrays)), positions)
    for data, _ in runs(dataclasses.replace(program, sizes=program.sizes[::2])):
        # Ties are kinks, where finite differences say nothing.
        for number in positions:
            data[number] += rng.uniform(-0.1, 0.1, data[number].shape)
        values = model.evaluate(dataclasses.replace(wide, outputs=wide.names), data)
        is_trusted = all(each.trust.is_known for each in values)
        has_loss = any(is_float(each.dtype) for each in model.evaluate(wide, data))
        if not (positions and has_loss and (is_trusted or not has_float32(program))):
            continue
        for number, gradient in zip(positions, gradients_at(*map(np.asarray, data)), strict=True):
            direction = rng.uniform(-1, 1, data[number].shape)
            assert gradient.shape == direction.shape
            slope = smooth_slope(functools.partial(moved_loss, wide, data, number, direction))
            terms = gradient.asnumpy() * direction
            if slope is not None:
                error = abs(terms.sum() - slope)
                assert error < 1e-3 * (1 + numpy.linalg.norm(terms)), f"v{number}: off by {error}"


def has_float32(program):
    return any(each.dtype == "float32" for each in (*program.inputs, *program.steps))
