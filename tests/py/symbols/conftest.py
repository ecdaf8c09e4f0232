import numpy
import pytest

import mlarr as mx


@pytest.fixture(autouse=True)
def fresh_names_and_seeds():
    numpy.random.seed(0)
    mx.random.seed(0)
    with mx.name.NameManager():
        yield


@pytest.fixture
def classic_mode():
    mx.npx.reset_np()
    yield
    mx.npx.set_np()
