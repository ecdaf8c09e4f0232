"""Float products of casts from narrow integers, which run as integer kernels."""

import re

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_filters import reference

import mlarr
from mlarr import np, npx

KERNEL = "mlarr.gemm.filter.i16"


def draw(shape, dtype):
    low, high = (
        (-255, 255) if dtype == "int16" else (numpy.iinfo(dtype).min, numpy.iinfo(dtype).max)
    )
    return numpy.random.default_rng(shape).integers(low, high, shape, dtype, endpoint=True)


def as_arrays(*hosts):
    return [np.array(each, dtype=each.dtype) for each in hosts]


@mlarr.jit
def product(x, w):
    return x.astype("float32") @ w.astype("float32")


# After the first few, one kernel for all sizes serves them.
@pytest.mark.parametrize(
    ("rows", "depth", "columns"),
    [(6, 2, 16), (7, 3, 17), (1, 1, 1), (200, 511, 40), (13, 1030, 70), (5, 0, 3), (0, 4, 4)],
)
def test_products_are_exact(rows, depth, columns):
    x, w = draw((rows, depth), "int16"), draw((depth, columns), "int8")
    assert_array_equal(product(*as_arrays(x, w)).asnumpy(), x.astype("int64") @ w)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_extreme_values_neither_saturate_nor_wrap(dtype):
    limits = numpy.iinfo(dtype)
    x = numpy.repeat(numpy.array([[limits.min], [limits.max]], dtype), 2040, axis=1)
    w = numpy.repeat(numpy.array([[-128, 127]], "int8"), 2040, axis=0)
    assert KERNEL in product.lower(*as_arrays(x, w)).text("loops")
    assert_allclose(product(*as_arrays(x, w)).asnumpy(), x.astype("int64") @ w, rtol=2e-7)


@pytest.mark.parametrize(
    ("image", "weight", "options"),
    [
        ((2, 3, 17, 16), (24, 3, 7, 7), {"stride": (2, 2), "pad": (3, 3)}),
        ((1, 64, 9, 9), (33, 64, 3, 3), {"pad": (1, 1)}),
        ((2, 6, 9, 8), (16, 6, 1, 1), {"stride": (2, 2)}),
        ((3, 5, 20), (8, 5, 3), {"dilate": (2,)}),
        ((1, 4, 5, 4, 6), (9, 4, 2, 3, 2), {"pad": (1, 0, 1)}),
    ],
)
def test_convolutions_are_exact(image, weight, options):
    @mlarr.jit
    def convolve(x, w):
        return npx.convolution(x.astype("float32"), w.astype("float32"), **options)

    x, w = draw(image, "int16"), draw(weight, "int8")
    assert KERNEL in convolve.lower(*as_arrays(x, w)).text("loops")
    assert_array_equal(convolve(*as_arrays(x, w)).asnumpy(), reference(x, w, **options)[0])


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ("x86-64-v2", r"\tpmaddwd\t"),
        ("x86-64-v3", r"vpmaddwd\t.*ymm"),
        ("x86-64-v4", r"vpmaddwd\t.*zmm"),
        ("aarch64", r"smlal2?\t"),
    ],
)
def test_each_target_multiplies_integers(target, instruction):
    arguments = as_arrays(draw((12, 64), "int16"), draw((64, 32), "int8"))
    assert re.search(instruction, product.lower(*arguments, target=target).text("asm"))
