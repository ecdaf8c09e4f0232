"""Random sparse inputs, as NumPy arrays. A CSR matrix is its data, indices and indptr."""

from typing import Any

import numpy

Host = numpy.ndarray[Any, Any]

# Matrices are square.
SIZE = 100_000
DRAWS = 2_000_000
# Columns of a dense operand.
WIDTH = 64


def csr(distribution: str, seed: int = 0, draws: int = DRAWS) -> list[Host]:
    """In a "power" law, line `i` of a shuffled order is drawn as often as `i ** -0.8`."""
    rng = numpy.random.default_rng(seed)

    def places() -> Host:
        shares = rng.random(draws) ** (5 if distribution == "power" else 1)
        return rng.permutation(SIZE)[(shares * SIZE).astype("int64")]

    rows, columns = numpy.divmod(numpy.unique(places() * SIZE + places()), SIZE)
    indptr = numpy.searchsorted(rows, numpy.arange(SIZE + 1))
    # Positive, so that no sum cancels and every engine stores the same entries.
    data = 0.5 + rng.random(len(rows), "float32")
    return [data, columns.astype("int32"), indptr.astype("int32")]


def dense(*shape: int, seed: int = 1) -> list[Host]:
    return [numpy.random.default_rng(seed).random(shape, "float32")]
