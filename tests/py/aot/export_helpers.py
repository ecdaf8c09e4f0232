import numpy

import mlarr_runtime
from mlarr import aot, np

BATCH = {0: {0: "batch"}}


def exported(model, args, path, dynamic_axes=None, **options):
    aot.export(model, args, path, dynamic_axes, targets="cpu", **options)
    return mlarr_runtime.load(path)


def sample(*shape, seed=0):
    """float32 between 0.5 and 1.5."""
    return numpy.random.default_rng([seed, *shape]).random(shape, "float32") + numpy.float32(0.5)


def weight(*shape, seed=1):
    return np.array(sample(*shape, seed=seed))


def stored_bytes(path):
    weights = mlarr_runtime.inspect(path)["weights"]
    return sum(size for _, size in {(each["offset"], each["bytes"]) for each in weights})
