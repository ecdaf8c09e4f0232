"""The checks that every row of op_table gets."""

import inspect
import warnings
from pathlib import Path

import numpy
import pytest
from guarded import guarded
from op_checks import Sample, assert_matches, is_float
from op_table import CASES, TESTED_ELSEWHERE
from op_table.rows import resolve

import mlarr
from mlarr import autograd, np
from mlarr._jit import trees
from mlarr._jit.traced import Traced

NAMESPACES = ("np", "np.linalg", "np.random", "npx", "npx.random")

pytestmark = pytest.mark.usefixtures("chosen_device")


def rows(condition=lambda case: True):
    chosen = [case for case in CASES if condition(case)]
    return pytest.mark.parametrize("case", chosen, ids=[case.name for case in chosen])


@rows()
def test_agrees_with_reference(case):
    for dtype in case.dtypes:
        for number, call in enumerate(case.calls):
            print(f"call {number} in {dtype}")
            sample = Sample(case, call, dtype)
            with warnings.catch_warnings(action="ignore"):
                expected = sample.expected()
            for actual, wanted in zip(sample.run(*sample.arrays()), expected, strict=True):
                assert_matches(actual, wanted)
                if isinstance(actual, np.ndarray):
                    assert actual.dtype == sample.expected_dtype(wanted)


@rows()
def test_reads_nothing_beside_its_operands(case, request):
    if request.config.getoption("--device") != "cpu":
        pytest.skip("the test device checks every access itself")
    for call in case.calls:
        sample = Sample(case, call, case.dtypes[0])
        expected = sample.run(*sample.arrays())
        for side in ("start", "end"):
            results = sample.run(*(guarded(each, side) for each in sample.data))
            for actual, wanted in zip(results, expected, strict=True):
                assert_matches(actual, wanted)


@rows(lambda case: case.tracing in ("dynamic", "static"))
def test_compiled_agrees_with_eager(case):
    for call in case.calls[: case.deep_calls]:
        sample = Sample(case, call, case.dtypes[0])
        arrays = sample.arrays()
        leaves, structure = trees.flatten((arrays, {}))
        symbols = {
            (position, axis): (f"size{position}_{axis}", size)
            for position, array in enumerate(arrays)
            for axis, size in enumerate(array.shape)
            if size > 1 and case.tracing == "dynamic"
        }
        traced = Traced(sample.run, leaves, structure, symbols, static_floats=True)
        if symbols:
            fixed = {
                (size - guard.terms[0]).symbol
                for guard, size in traced.scope.guards.items()
                if guard.relation == "=="
            }
            assert len(fixed - {None}) < len(symbols), "every size was fixed"
        for compiled, eager in zip(traced(leaves), sample.run(*sample.arrays()), strict=True):
            assert getattr(compiled, "dtype", None) == getattr(eager, "dtype", None)
            assert_matches(compiled, eager)


def derivative_of(function, sample):
    """The gradient of a fixed random combination of `function`'s float results."""
    weights = []

    def differentiable(arrays):
        results = function(*arrays)
        return [r for r in results if isinstance(r, np.ndarray) and is_float(r.dtype)]

    def gradient(*arrays):
        nested = autograd.is_recording()
        if not nested:
            for array in arrays:
                array.attach_grad()
        with autograd.record(train_mode=False):
            results = differentiable(arrays)
        return autograd.grad(results, list(arrays), weigh(results), create_graph=nested)

    def weigh(results):
        if not weights:
            weights.extend(np.asarray(sample.rng.uniform(0.5, 1.5, r.shape)) for r in results)
        return weights

    def value(data):
        results = differentiable([np.asarray(each) for each in data])
        pairs = zip(results, weigh(results), strict=True)
        return sum((result.asnumpy() * weight.asnumpy()).sum() for result, weight in pairs)

    return value, gradient


@rows(lambda case: case.grad_order > 0)
def test_gradient_agrees_with_finite_differences(case):
    step = 1e-6
    for call in case.calls[: case.deep_calls]:
        sample = Sample(case, call, "float64")
        assert sample.data and sample.is_finite, "the first calls need finite data"
        function = sample.run
        for _ in range(case.grad_order):
            value, function = derivative_of(function, sample)
            gradients = function(*sample.arrays())
            # One argument at a time, so that one's error cannot hide in another's gradient.
            for position, gradient in enumerate(gradients):
                direction = sample.rng.uniform(-1, 1, gradient.shape)
                ahead, behind = list(sample.data), list(sample.data)
                ahead[position] = numpy.asarray(ahead[position] + step * direction)
                behind[position] = numpy.asarray(behind[position] - step * direction)
                slope = (value(ahead) - value(behind)) / (2 * step)
                assert (gradient.asnumpy() * direction).sum() == pytest.approx(slope, 1e-6, 1e-6)


@rows(lambda case: case.aliases)
def test_aliases_are_the_same_function(case):
    for alias in case.aliases:
        assert resolve(alias) is resolve(case.name)


def public_functions():
    for path in NAMESPACES:
        parent, _, last = path.rpartition(".")
        namespace = getattr(resolve(parent) if parent else mlarr, last, None)
        for name, value in vars(namespace).items() if namespace else ():
            if not name.startswith("_") and inspect.isfunction(value):
                yield f"{path}.{name}"


def test_every_public_op_has_a_row():
    covered = {name for case in CASES for name in (case.name, *case.aliases)}
    assert sorted(set(public_functions()) - covered - set(TESTED_ELSEWHERE)) == []


def test_ops_without_a_row_are_used_where_the_table_says():
    for name, file in TESTED_ELSEWHERE.items():
        assert callable(resolve(name))
        assert name.rpartition(".")[2] in (Path(__file__).parent / file).read_text(), name
