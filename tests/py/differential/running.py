"""Runs a program on mlarr, and compares its outputs with the model's."""

import numpy

from mlarr import np, npx

from . import model
from .programs import data_for, is_float


def function_of(program):
    function = program.function(np=np, npx=npx, stored=lambda x, stype: x.tostype(stype))

    def densely(*arrays):
        results = function(*arrays)
        return [each if each.stype == "default" else each.tostype("default") for each in results]

    return densely


def runs(program):
    """The data and the expected outputs for each set of sizes that NumPy accepts."""
    for sizes in program.sizes:
        data = [data_for(program.seed, spec, sizes) for spec in program.inputs]
        try:
            yield data, model.expect(program, data)
        except (ValueError, IndexError):
            continue


def compare(program, results, expected):
    for name, result, (wanted, tolerance) in zip(program.outputs, results, expected, strict=True):
        result = result.asnumpy() if isinstance(result, np.ndarray) else result
        assert (result.dtype.name, result.shape) == (wanted.dtype, wanted.data.shape), name
        if not wanted.trust.is_known:
            continue
        if is_float(wanted.dtype):
            numpy.testing.assert_allclose(
                result.astype("float64"), wanted.data, 0, tolerance, err_msg=name
            )
        else:
            numpy.testing.assert_array_equal(result, wanted.data, err_msg=name)


def check_calls(program, function):
    for data, expected in runs(program):
        compare(program, function(*map(np.asarray, data)), expected)
