"""Random programs of ops, views, writes and backward passes, against a model in NumPy."""

import numpy
import pytest
from deferring import deferring
from numpy.testing import assert_array_equal

from mlarr import autograd, np
from mlarr._deferred import limits

SHAPE = (4, 3, 2)
MODES = {
    "off": limits.OFF,
    "fusing": limits.Limits(large=2, most_ops=6),
    "regions": limits.Limits(large=2, huge=4, most_reads=2),
}


class Program:
    """Applies each step to pairs of an array and its model. Whole numbers keep both exact."""

    def __init__(self, seed):
        self.rng = numpy.random.default_rng(seed)
        host = self.rng.integers(-3, 4, SHAPE).astype("float64")
        shared = -host
        self.pairs = [
            (np.asarray(host), host),
            (np.ones(SHAPE, "float64"), numpy.ones(SHAPE)),
            (np.from_dlpack(shared), shared.copy()),
        ]
        self.shared = (shared, self.pairs[-1][1])

    def choose(self, options):
        return options[self.rng.integers(len(options))]

    def pick(self, shape=None):
        """A pair, one that broadcasts to `shape` if that is given."""

        def fits(model):
            return shape is None or model.shape == shape[len(shape) - model.ndim :]

        return self.choose([pair for pair in self.pairs if fits(pair[1])])

    def compute(self):
        a = self.pick()
        b = self.pick(a[1].shape)
        function = self.choose(
            [
                lambda xp, a, b: a + b,
                lambda xp, a, b: xp.maximum(a, b) - 1,
                lambda xp, a, b: xp.where(a > b, a, -b),
                lambda xp, a, b: a - a.sum(axis=0 if a.ndim else None),
                lambda xp, a, b: a.T.reshape(a.shape) * 1,
                lambda xp, a, b: a.copy(),
                lambda xp, a, b: xp.concatenate([a[1:], a[:1]]) if a.ndim else a * 2,
                lambda xp, a, b: a[::-1] * 1 if a.ndim else -a,
            ]
        )
        self.pairs.append((function(np, a[0], b[0]), numpy.array(function(numpy, a[1], b[1]))))

    def view(self):
        array, model = self.pick()
        if model.ndim:
            row = int(self.rng.integers(len(model)))
            self.pairs.append((array[row], model[row, ...]))

    def write(self):
        array, model = self.pick()
        kind = self.rng.integers(4 if model.ndim else 2)
        values, modelled = self.pick(model.shape)
        if kind == 0:
            array[...], model[...] = values, modelled.copy()
        elif kind == 1:
            array -= values
            model -= modelled.copy()
        else:
            key = -1 if kind == 2 else (..., slice(None, None, 2))
            array[key] = model[key] = int(self.rng.integers(9))

    def write_from_outside(self):
        position = tuple(self.rng.integers(SHAPE))
        self.shared[0][position] = self.shared[1][position] = self.rng.integers(9)

    def differentiate(self):
        a = self.pick()
        b = self.pick(a[1].shape)
        x, y = a[0].copy(), b[0].copy()
        x.attach_grad()
        y.attach_grad()
        with autograd.record():
            shared = x * y
            loss = (shared + shared * x).sum()
        expected = b[1] * (1 + 2 * a[1]), (a[1] + a[1] ** 2).reshape(-1, *b[1].shape).sum(0)
        self.write()
        loss.backward()
        self.pairs += [(x.grad, numpy.array(expected[0])), (y.grad, numpy.array(expected[1]))]

    def read(self):
        array, model = self.pick()
        assert_array_equal(array.asnumpy(), model, strict=True)

    def forget(self):
        if len(self.pairs) > 4:
            del self.pairs[self.rng.integers(3, len(self.pairs))]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("seed", range(6))
def test_random_program(mode, seed):
    with deferring(MODES[mode]):
        program = Program(seed)
        steps = "compute compute compute view view write write write_from_outside read forget"
        for number in range(24):
            step = "differentiate" if number == 12 else program.choose(steps.split())
            getattr(program, step)()
        for array, model in program.pairs:
            assert_array_equal(array.asnumpy(), model, strict=True)
