"""`mlarr.test_utils`: each check must be able to fail."""

import numpy
import pytest

from mlarr import np, test_utils


def test_comparisons():
    assert test_utils.same(np.ones(2), [1, 1]) and not test_utils.same(np.ones(2), 1)
    assert test_utils.almost_equal(np.ones(2, "float16"), 1.05)
    assert not test_utils.almost_equal(np.ones(2, "float64"), 1.001)
    assert not test_utils.almost_equal(numpy.int64(2**60), numpy.int64(2**60 + 1))
    assert test_utils.almost_equal(np.nan, np.nan, equal_nan=True)
    with pytest.raises(AssertionError, match=r"1 of 2 elements differ; at \(1,\), a is 2.0"):
        test_utils.assert_almost_equal(np.array([1, 2]), 1)
    with pytest.raises(AssertionError, match="shapes"):
        test_utils.assert_almost_equal(np.ones(2), 1, use_broadcast=False)


def test_assert_exception():
    test_utils.assert_exception(int, ValueError, "x")
    with pytest.raises(AssertionError, match="did not raise"):
        test_utils.assert_exception(int, Exception, "1")


def test_inputs_and_references():
    assert test_utils.rand_shape_nd(3, 1) == test_utils.rand_shape_3d(1, 1, 1) == (1, 1, 1)
    assert test_utils.same(test_utils.rand_ndarray((2, 1), density=0), [[0], [0]])
    assert sorted(test_utils.random_sample("abc", 3)) == ["a", "b", "c"]
    assert test_utils.assign_each([[1, -2]], abs).tolist() == [[1, 2]]
    assert test_utils.assign_each2([1, 5], [3, 2], max).tolist() == [3, 5]
    assert test_utils.collapse_sum_like(numpy.ones((2, 3, 4)), (3, 1)).tolist() == [[8]] * 3


def test_check_numeric_gradient():
    test_utils.check_numeric_gradient(lambda a, b: a * b, [[1, 2], 3])
    with pytest.raises(AssertionError, match="argument 0"):
        test_utils.check_numeric_gradient(lambda a: a * a.detach(), [[1, 2]])
