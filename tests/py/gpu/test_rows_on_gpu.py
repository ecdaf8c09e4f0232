"""The rows of op_table on a GPU. To save compiles, a batch of rows is traced as one program.

For one row alone, with eager kernels: pytest tests/py/test_op_table.py --device=emulated -k NAME
"""

import itertools
import warnings

import numpy
import pytest
from assembling import assemble, ptx_in
from op_checks import Sample, assert_matches, is_float
from op_table import CASES

import mlarr
from mlarr import autograd, np
from mlarr._compile import cache
from mlarr._jit import trees
from mlarr._jit.traced import Traced


def batches(cases):
    groups = list(itertools.batched(cases, 12))
    return pytest.mark.parametrize("cases", groups, ids=[group[0].name for group in groups])


def trace(function, samples):
    """`function(sample, arrays)` for all samples, with symbols for sizes where rows allow them."""
    arguments = [sample.arrays() for sample in samples]
    leaves, structure = trees.flatten((arguments, {}))
    owners = [sample for sample in samples for _ in sample.data]
    symbols = {
        (position, axis): (f"size{position}_{axis}", size)
        for position, array in enumerate(leaves)
        for axis, size in enumerate(array.shape)
        if size > 1 and owners[position].case.tracing == "dynamic"
    }

    def together(*arguments):
        return [function(*pair) for pair in zip(samples, arguments, strict=True)]

    return Traced(together, leaves, structure, symbols, static_floats=True), leaves


def check(gpu, function, samples, expect):
    with gpu:
        traced, leaves = trace(function, samples)
        results = traced(leaves)
    failures = []
    for sample, actuals in zip(samples, results, strict=True):
        with warnings.catch_warnings(action="ignore"):
            expected = expect(sample)
        for actual, wanted in zip(actuals, expected, strict=True):
            assert getattr(actual, "device", gpu) == gpu or not isinstance(actual, np.ndarray)
            try:
                assert_matches(actual, wanted)
            except AssertionError as failure:
                failures.append(f"{sample.case.name} in {sample.dtype}: {failure}")
    assert not failures, "\n".join(failures)
    for target in ("sm_80", "sm_90"):
        assemble(ptx_in(cache.machine_code(traced.program.graph, target)), target, "-O0")


@batches(CASES)
def test_rows_agree_with_their_references_and_assemble(gpu, cases):
    samples = [
        Sample(case, call, dtype)
        for case in cases
        for dtype in case.dtypes
        for call in case.calls[: case.deep_calls]
    ]
    check(gpu, lambda sample, arrays: sample.run(*arrays), samples, Sample.expected)


def gradients(sample, arrays):
    def weighted(*arrays):
        rng = numpy.random.default_rng(0)
        results = [r for r in sample.run(*arrays) if isinstance(r, np.ndarray)]
        return sum((np.sin(r + rng.uniform(0, 3))).sum() for r in results if is_float(r.dtype))

    with autograd.predict_mode():
        return mlarr.grad(weighted, tuple(range(len(arrays))))(*arrays)


@batches([case for case in CASES if case.grad_order > 0])
def test_gradients_agree_with_the_cpu_and_assemble(gpu, cases):
    samples = [Sample(case, case.calls[0], "float64") for case in cases]
    traced, leaves = trace(gradients, samples)
    on_cpu = dict(zip(samples, traced(leaves), strict=True))
    check(gpu, gradients, samples, on_cpu.get)
