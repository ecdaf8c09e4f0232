"""Draws a row's arguments and compares results."""

import zlib

import ml_dtypes  # noqa: F401  (gives NumPy the name "bfloat16")
import numpy
from op_table.rows import Data, resolve

from mlarr import np

# Relative to the expected value, and to the largest finite one, which bounds cancellation.
TOLERANCES = {
    "bfloat16": (2e-2, 2e-2),
    "float16": (3e-3, 3e-3),
    "float32": (2e-5, 2e-6),
    "float64": (1e-11, 1e-12),
}


def is_float(dtype):
    return numpy.dtype(dtype).name in TOLERANCES


def map_leaves(function, tree):
    if isinstance(tree, list | tuple):
        return (list if isinstance(tree, list) else tuple)(map_leaves(function, x) for x in tree)
    if isinstance(tree, dict):
        return {key: map_leaves(function, value) for key, value in tree.items()}
    return function(tree)


def leaves_of(tree):
    leaves = []
    map_leaves(leaves.append, tree)
    return leaves


class Sample:
    """One call of a row in one dtype. `data` are the arrays that were drawn for it."""

    def __init__(self, case, call, dtype):
        self.case = case
        self.dtype = numpy.dtype(dtype)
        self.rng = numpy.random.default_rng(zlib.crc32(case.name.encode()))
        self._arguments = (call.args, call.kwargs)
        specs = [leaf for leaf in leaves_of(self._arguments) if isinstance(leaf, Data)]
        self.data = [spec.make(self.rng, self.dtype).astype(self.dtype) for spec in specs]
        self.is_finite = all(spec.is_finite for spec in specs)

    def _apply(self, function, namespace, data, convert):
        remaining = iter(data)

        def fill(leaf):
            if isinstance(leaf, Data):
                return next(remaining)
            return convert(leaf) if isinstance(leaf, numpy.ndarray) else leaf

        args, kwargs = map_leaves(fill, self._arguments)
        result = function(*args, **kwargs)
        return leaves_of(self.case.canonical(namespace, result) if self.case.canonical else result)

    def arrays(self):
        return [np.asarray(each) for each in self.data]

    def run(self, *arrays):
        return self._apply(resolve(self.case.name), np, arrays, np.asarray)

    def expected(self):
        wide = "float64" if is_float(self.dtype) else self.dtype
        with numpy.errstate(all="ignore"):
            data = [each.astype(wide) for each in self.data]
            return self._apply(self.case.reference, numpy, data, numpy.copy)

    def expected_dtype(self, expected):
        rule = self.case.result_dtype
        if rule is not None:
            return numpy.dtype(rule(self.dtype) if callable(rule) else rule)
        if not is_float(numpy.asarray(expected).dtype):
            return numpy.asarray(expected).dtype
        return self.dtype if is_float(self.dtype) else numpy.dtype("float32")


def assert_matches(actual, expected):
    """Equal shapes, and values as close as the actual dtype allows."""
    actual, expected = numpy.asarray(actual), numpy.asarray(expected)
    assert actual.shape == expected.shape
    if not is_float(actual.dtype):
        numpy.testing.assert_array_equal(actual, expected)
        return
    relative, absolute = TOLERANCES[actual.dtype.name]
    with numpy.errstate(over="ignore"):
        expected = expected.astype(actual.dtype).astype("float64")
    scale = abs(expected[numpy.isfinite(expected)]).max(initial=0)
    numpy.testing.assert_allclose(actual.astype("float64"), expected, relative, absolute * scale)
