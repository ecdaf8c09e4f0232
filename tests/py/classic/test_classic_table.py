"""Each classic operator against a NumPy reference, and the rules that symbols rely on."""

import classic_array_rows
import classic_layer_rows
import classic_math_rows
import classic_page
import classic_vision_rows
import numpy
import pytest
from numpy.testing import assert_allclose

from mlarr import _classic, nd, np
from mlarr._jit import trees
from mlarr._jit.traced import Traced
from mlarr.base import _as_list

MODULES = (classic_array_rows, classic_layer_rows, classic_math_rows, classic_vision_rows)
ROWS = [row for module in MODULES for row in module.ROWS]
each_row = pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)

# Their results hold integers, or another dtype than the first input's.
OWN_DTYPE = {"Cast", "amp_cast", "shape_array", "size_array", "_histogram", "_ones"}
OWN_DTYPE |= {"_contrib_allclose", "_contrib_index_array"}


def call(row, *inputs):
    namespace = nd._internal if row.name.startswith("_") else nd
    return _as_list(getattr(namespace, row.name)(*inputs, **row.attributes))


def inputs_of(row):
    return [nd.array(each, dtype=each.dtype) for each in row.inputs]


@each_row
def test_agrees_with_the_reference(row):
    wide = [x.astype("float64") if x.dtype == "float32" else x for x in row.inputs]
    expected = _as_list(row.reference(*wide))
    for number, (result, wanted) in enumerate(
        zip(call(row, *inputs_of(row)), expected, strict=True)
    ):
        assert type(result) is nd.NDArray and result.shape == wanted.shape
        has_own_dtype = row.name in OWN_DTYPE and number == 0
        assert result.dtype == (wanted.dtype if has_own_dtype else numpy.float32)
        assert_allclose(result.asnumpy(), wanted, rtol=2e-5, atol=2e-6)


@each_row
def test_is_the_same_as_a_node_of_a_file(row):
    operator, inputs = _classic.find(row.name), [np.array(x, x.dtype) for x in row.inputs]
    texts = operator.format(row.attributes)
    assert all(type(text) is str for text in texts.values())
    outputs = operator.apply(inputs, texts)
    assert len(outputs) == len(operator.output_names(texts))
    for output, result in zip(outputs, call(row, *inputs_of(row)), strict=True):
        numpy.testing.assert_array_equal(output.asnumpy(), result.asnumpy(), strict=True)


@pytest.mark.parametrize(
    "row", [row for row in ROWS if _classic.find(row.name).shapes], ids=lambda row: row.name
)
def test_parameter_shapes_are_ones_that_the_operator_takes(row):
    operator = _classic.find(row.name)
    names = operator.input_names(row.attributes, len(row.inputs))
    shapes = operator.parameter_shapes(row.attributes, row.inputs[0].shape)
    inputs = [
        np.ones(shapes.get(name, x.shape), x.dtype)
        for name, x in zip(names, row.inputs, strict=True)
    ]
    assert operator.apply(inputs, row.attributes)


@each_row
def test_traces_to_the_same_dtypes_and_shapes(row):
    inputs = inputs_of(row)
    leaves, structure = trees.flatten((inputs, {}), unwrap=True)
    traced = Traced(lambda *given: call(row, *given), leaves, structure, {}, static_floats=True)
    outputs = traced.program.graph.outputs[: len(traced.returned)]
    for value, result in zip(outputs, call(row, *inputs), strict=True):
        assert value.dtype == result.dtype
        # A size that depends on data is a symbol.
        sizes = zip(value.shape, result.shape, strict=True)
        assert all(type(size) is not int or size == actual for size, actual in sizes)


def test_every_operator_has_a_row():
    def is_tested_elsewhere(operator):
        family = operator.function.__module__.rpartition(".")[2]
        is_sampler = family == "sampling" and "_pdf_" not in operator.name
        is_classic = operator.function.__module__.startswith(_classic.__name__)
        is_classic = is_classic and not operator.name.startswith("_np")
        return not is_classic or is_sampler or operator.in_place or family in ("custom", "sparse")

    operators = {each for each in _classic.OPERATORS.values() if not is_tested_elsewhere(each)}
    assert {each.name for each in operators} - {row.name for row in ROWS} == set()


def test_page_of_operators_is_current():
    assert classic_page.PAGE.read_text() == classic_page.render(), classic_page.__doc__
