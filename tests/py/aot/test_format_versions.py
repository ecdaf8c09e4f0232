"""Artifacts that earlier releases wrote still run. fixtures/make_format_fixture.py adds one."""

import numpy
import pytest
import scipy.sparse
from artifact_helpers import FIXTURES
from numpy.testing import assert_allclose, assert_array_equal

import mlarr_runtime
from mlarr import aot
from mlarr.aot._format import FORMAT_VERSION

X = numpy.array([[1, 0, 2], [0, 0, 0], [0, -3, 0]], "float32")
PRODUCT = X @ numpy.arange(6).reshape(3, 2)


@pytest.mark.parametrize("retargeted", [False, True])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_file_of_each_version_runs(version, retargeted, path):
    source = FIXTURES / f"format{version}.mlarr"
    assert source.read_bytes()[8:12] == version.to_bytes(4, "little")
    if retargeted:
        aot.retarget(source, path, "cpu")
    model = mlarr_runtime.load(path if retargeted else source)
    assert_allclose(model(X), numpy.tanh(PRODUCT / 16) + numpy.array([10, 20]), 1e-6)
    assert model.entry("accumulate")(scipy.sparse.csr_array(X)).data.tolist() == [2, 4, -6]
    assert_array_equal(model.get_state()["total"], [12, 22])
