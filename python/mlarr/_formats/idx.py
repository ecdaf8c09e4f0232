"""The IDX files of MNIST: two zero bytes, a type, a rank, big-endian 32-bit sizes, then bytes."""

from __future__ import annotations

import math

import numpy

from mlarr._formats import foreign
from mlarr._formats.lines import Host, contents


def read(path: str, op: str, rank: int) -> Host:
    with contents(path, op) as stream:
        data = stream.read()
        header = 4 + 4 * rank
        if data[:4] != bytes([0, 0, 8, rank]) or len(data) < header:
            kind = "labels" if rank == 1 else "images"
            found = foreign.recognize(data[: foreign.START_SIZE])
            raise ValueError(found or f"it is not an IDX file of {kind}")
        shape = tuple(numpy.frombuffer(data, ">u4", rank, 4).tolist())
        if math.prod(shape) != len(data) - header:
            raise ValueError(
                f"it is truncated or damaged: the shape {shape} needs {math.prod(shape)} bytes,"
                f" got {len(data) - header}"
            )
        return numpy.frombuffer(data, "uint8", offset=header).reshape(shape)
