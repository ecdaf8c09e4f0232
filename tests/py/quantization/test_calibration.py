import numpy
import pytest
from numpy.testing import assert_allclose

import mlarr
from mlarr import np
from mlarr.contrib import quant
from mlarr.contrib.quantization._calibration import EntropyCollector


def entropy_range(*batches, is_symmetric=False):
    collector = EntropyCollector(is_symmetric)
    for batch in batches:
        collector.collect("x", "null", np.array(batch, dtype="float32"))
    return collector.post_collect()["x"]


def test_the_module_has_two_names():
    import mlarr.contrib.quant as short

    assert short is quant is mlarr.contrib.quantization


@pytest.mark.parametrize("library", [np, numpy])
def test_smoothing_moves_mass_to_the_empty_bins(library):
    smooth = quant._smooth_distribution(library.array([0, 3, 0, 0, 1]), eps=0.01)
    assert_allclose(smooth, [0.01, 2.985, 0.01, 0.01, 0.985])
    with pytest.raises(ValueError, match="empty"):
        quant._smooth_distribution(library.zeros(3))
    with pytest.raises(ValueError, match="too large"):
        quant._smooth_distribution(library.array([0, 0, 1]), eps=0.5)


@pytest.mark.parametrize("is_symmetric", [False, True])
def test_entropy_clips_a_rare_outlier_and_keeps_the_bulk(is_symmetric):
    bulk = numpy.random.default_rng(0).standard_normal(100_000)
    # In one order the histogram has to grow, and in the other it does not.
    for batches in ([bulk, [200]], [[200], bulk]):
        low, high = entropy_range(*batches, is_symmetric=is_symmetric)
        assert 3 < high < 20 and bulk.min() - 1e-6 <= low < -3


def test_entropy_keeps_a_range_without_outliers():
    low, high = entropy_range(numpy.random.default_rng(0).uniform(0.5, 1, 50_000))
    assert low == 0 and high > 0.99
    assert entropy_range([0, 0], []) == (0, 0)
    assert_allclose(entropy_range([-2, -2]), (-2, 0))
