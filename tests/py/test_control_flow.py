"""Compiled loops and branches, mostly against the Python loops that eager calls run."""

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from op_checks import leaves_of

import mlarr
import mlarr_runtime
from mlarr import aot, autograd, error, gluon, np, npx, profiler
from mlarr._core import arrays
from mlarr.ndarray.numpy import _internal

both_ways = pytest.mark.parametrize("wrap", [lambda f: f, mlarr.jit], ids=["eager", "jit"])


def draw(*shape):
    return np.asarray(numpy.random.default_rng(shape).uniform(-1, 1, shape))


def assert_same(actual, expected):
    for a, b in zip(leaves_of(actual), leaves_of(expected), strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        assert_allclose(a, b, rtol=1e-10, atol=1e-12)


def total(results):
    return sum(np.sin(each).sum() for each in leaves_of(results))


def recurrence(x, h, w):
    def step(row, state):
        state = np.tanh(state @ w + row)
        return state * row, state

    return npx.foreach(step, x, h)


def swapping(x, h, w):
    """States trade places, repeat, and pass through; an output is a capture."""

    def step(rows, states):
        a, b, _, d = states
        return [h, a, rows[1]], [b, a * rows[0], b, d]

    return npx.foreach(step, [x, x], [h, h * 2, h, w])


def nested(x, h, w):
    def outer(matrix, state):
        def inner(row, vector):
            grown = npx.cond(row.sum() > 0, lambda: vector * row, lambda: np.tanh(vector @ w))
            return grown, grown + state

        return npx.foreach(inner, matrix, state)

    return npx.foreach(outer, x, h[0])


def searching(x, h, w):
    """Reads a capture by position, and ends before its limit."""

    def step(i, state):
        state = np.tanh(state @ w) + x[i]
        return state * 2, [i + 1, state]

    start = [np.zeros((), "int64"), h]
    outputs, (_, last) = npx.while_loop(lambda i, _: i < x.shape[0] - 1, step, start, 7)
    return outputs, last


def branching(x, h, w):
    branches = lambda a: [a @ w, h], lambda a: [np.exp(a), h * h]
    return [npx.cond(lambda a: a.sum() > 0, *branches, each) for each in (x, -x)]


PROGRAMS = [recurrence, swapping, nested, searching, branching]


def arguments(steps=4, batch=2):
    return draw(steps, batch, 3), draw(batch, 3), draw(3, 3)


def test_foreach_follows_its_definition():
    x, h, w = arguments()
    state, outputs = h.asnumpy(), []
    for row in x.asnumpy():
        state = numpy.tanh(state @ w.asnumpy() + row)
        outputs.append(state * row)
    assert_same(recurrence(x, h, w), [numpy.stack(outputs), state])


@pytest.mark.parametrize("program", PROGRAMS)
def test_values_and_gradients_equal_eager_at_any_size(program):
    def everything(*args):
        return program(*args), mlarr.grad(lambda *a: total(program(*a)), (0, 1, 2))(*args)

    compiled = mlarr.jit(everything)
    for steps, batch in [(4, 2), (3, 5), (19, 4)]:
        args = arguments(steps, batch)
        expected = everything(*args)
        before = profiler.counters()
        assert_same(compiled(*args), expected)
    after = profiler.counters()
    assert [after[name] - before[name] for name in ("compiles", "cache_hits")] == [0, 0]


@pytest.mark.parametrize("program", [recurrence, searching, nested])
def test_second_derivatives_through_the_tape_equal_eager(program):
    def derivatives(function):
        args = list(arguments())
        for each in args:
            each.attach_grad()
        with autograd.record():
            first = autograd.grad(total(function(*args)), args, create_graph=True)
            norm = total(first)
        return first, autograd.grad(norm, args)

    assert_same(derivatives(mlarr.jit(program)), derivatives(program))


def test_loops_are_not_unrolled():
    short, long = (mlarr.jit(recurrence).lower(*arguments(steps)) for steps in (3, 500))
    assert long.text().count("mlarr.loop") == long.text("linalg").count("scf.while") == 1
    assert long.text("linalg").count("\n") == short.text("linalg").count("\n")


@both_ways
def test_while_loop_pads_with_zeros(wrap):
    @wrap
    def run(bound, limit):
        step = lambda i, s: ([i + s], [i + 1, s + i])  # noqa: E731
        start = np.array([0], "int64"), np.array([1], "int64")
        return npx.while_loop(lambda i, s: i <= bound, step, start, limit)

    for bound, limit, stacked, last in [
        (3, 6, [1, 2, 4, 7, 0, 0], [4, 7]),
        (9, 3, [1, 2, 4], [3, 4]),
        (-1, 2, [0, 0], [0, 1]),
        (3, 0, [], [0, 1]),
    ]:
        (outputs,), states = run(np.array(bound), np.array(limit))
        assert outputs.shape == (limit, 1) and outputs.dtype == "int64"
        assert outputs.reshape(-1).tolist() == stacked
        assert [each.item() for each in states] == last


@both_ways
def test_condition_is_not_asked_at_the_limit(wrap):
    def count_positive(x):
        start = np.zeros((), "int64")
        return npx.while_loop(lambda i: x[i] > 0, lambda i: (None, i + 1), start, x.shape[0])

    assert wrap(count_positive)(np.ones(3)) == ([], [3])


def test_gradient_keeps_only_the_steps_that_ran():
    def halve(x):
        return npx.while_loop(lambda v: v > 1, lambda v: (None, v * v / 8), x, 10**30)[1][0]

    assert mlarr.jit(mlarr.grad(halve))(np.array(4.0)) == 0.5


def test_a_stack_whose_size_overflows_is_refused():
    def run(count, row):
        steps = np.zeros((arrays.size_from(count), 0))
        return npx.foreach(lambda _, s: (s, s), steps, row)[0][0]

    with pytest.raises(error.MemoryError):
        mlarr.jit(run)(np.array(2**60, "int64"), np.ones(16))


@both_ways
def test_no_steps(wrap):
    x, h, w = arguments(steps=0)
    assert_same(wrap(recurrence)(x, h, w), [x, h])
    gradients = wrap(mlarr.grad(lambda h, w: recurrence(x, h, w)[1].sum(), (0, 1)))(h, w)
    assert_same(gradients, [np.ones_like(h), np.zeros_like(w)])


@both_ways
def test_nesting_of_results_is_the_bodys(wrap):
    def step(rows, states):
        assert type(rows) is list and states[1][1] is None
        return (rows[0], [], (rows[1][0],)), states

    x = np.ones((2, 3))
    outputs, states = wrap(lambda x: npx.foreach(step, (x, [x]), [x[0], (x[1], None)]))(x)
    assert repr(outputs) == repr([x, [], [x]])
    assert repr(states) == repr([x[0], [x[0], None]])


@both_ways
def test_draws_differ_by_step_and_their_gradient_uses_the_same(wrap):
    def noisy(x):
        def step(row, _):
            draws = lambda: row * np.random.uniform(size=3, dtype="float64")  # noqa: E731
            return npx.cond(row[0] > 0, draws, lambda: row * 0), []

        return npx.foreach(step, x, [])[0]

    x = np.array([[1] * 3, [-1] * 3, [1] * 3], "float64")
    mlarr.random.seed(5)
    first, second, afterwards = (np.random.uniform(size=3, dtype="float64") for _ in range(3))
    x.attach_grad()
    mlarr.random.seed(5)
    with autograd.record():
        y = wrap(noisy)(x)
    y.backward()
    expected = np.stack([first, first * 0, second])
    assert_same([abs(y), x.grad], [expected, expected])
    assert_same(np.random.uniform(size=3, dtype="float64"), afterwards)


@both_ways
def test_bodies_write_to_outer_arrays_but_not_to_the_callers_states(wrap):
    seen = np.zeros(2)

    def run(x, start):
        def step(row, state):
            before = seen + 0
            seen[0] += row
            state += 1
            return [before[0], state], state

        return npx.foreach(step, x, start)[0]

    start = np.zeros(())
    befores, counts = wrap(run)(np.array([1, 2, 3]), start)
    assert (befores.tolist(), counts.tolist()) == ([0, 1, 3], [1, 2, 3])
    assert (seen.tolist(), start.item()) == ([6, 0], 0)


def test_a_state_is_updated_in_place_and_steps_free_their_memory(live_bytes):
    def fill(table):
        def step(i, table):
            table[i] = i * 2
            return None, [i + 1, table]

        return npx.while_loop(lambda i, _: i < 300, step, [np.zeros((), "int64"), table], 999)[1][1]

    compiled, table = mlarr.jit(fill), np.ones(400, "int64")
    assert compiled(table).tolist() == [*range(0, 600, 2), *[1] * 100]
    assert_array_equal(table, 1)
    assert "memref.copy" not in compiled.lower(table).text("linalg")
    before = live_bytes()
    compiled(table)
    assert live_bytes() == before


def test_only_checks_that_are_reached_raise():
    @mlarr.jit
    def pick(table, positions):
        def step(at, _):
            return npx.cond(at != 99, lambda: table[at], lambda: table[0] - 1), []

        return npx.foreach(step, positions, [])[0]

    table = np.array([5, 6, 7])
    assert pick(table, np.array([2, 99, 0], "int64")).tolist() == [7, 4, 5]
    with pytest.raises(error.IndexError, match="index 3 is out of bounds"):
        pick(table, np.array([2, 3, 0], "int64"))


@both_ways
def test_sizes_may_depend_on_data_inside_bodies(wrap):
    def run(x):
        positives = lambda row: np.take(row, np.flatnonzero(row > 0))  # noqa: E731
        sums = npx.foreach(lambda row, _: (positives(row).sum(), []), x, [])[0]
        return sums, npx.cond(x[0, 0] > 0, positives, lambda row: row * 2, x[1])

    x = np.array([[1, -2, 3], [-4, 5, 6]], "float64")
    assert [each.tolist() for each in wrap(run)(x)] == [[4, 11], [5, 6]]
    assert [each.tolist() for each in wrap(run)(-x)] == [[2, 4], [8, -10, -12]]
    gradient = wrap(mlarr.grad(lambda x: sum(each.sum() for each in run(x))))(x)
    assert gradient.tolist() == [[1, 0, 1], [0, 2, 2]]


@both_ways
def test_internal_boolean_masks(wrap):
    def run(x, mask):
        assigned = _internal.boolean_mask_assign_scalar(x, mask, 9, start_axis=1)
        return _internal.boolean_mask(x, mask), assigned

    x = np.array([[1, 2], [3, 4]])
    chosen, assigned = wrap(run)(x, np.array([0, 0.5]))
    assert (chosen.tolist(), assigned.tolist()) == ([[3, 4]], [[1, 9], [3, 9]])
    assert x.tolist() == [[1, 2], [3, 4]]


def test_what_has_no_gradient_stays_out_of_the_reverse_loop():
    def loss(x):
        def step(row, states):
            return None, [states[0] + row, np.sqrt(states[1] * row)]

        return npx.foreach(step, x, [np.zeros(()), np.zeros(())])[1][0]

    assert mlarr.jit(mlarr.grad(loss))(np.zeros(3)).tolist() == [1, 1, 1]


class Accumulator(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.dense = gluon.nn.Dense(3, "tanh")

    def forward(self, x):
        def step(row, state):
            state = self.dense(row + state)
            return state, state

        outputs, last = npx.foreach(step, x, np.zeros_like(x[0]))
        return self.dense(last) + outputs


def test_parameters_train_and_export(tmp_path):
    net, x = Accumulator(), draw(4, 2, 3).astype("float32")
    net.initialize()
    gradients = []
    for active in (True, False):
        net.hybridize(active)
        with autograd.record():
            y = net(x)
        y.backward()
        gradients.append(net.dense.weight.grad().asnumpy())
    assert_allclose(*gradients, rtol=1e-4)

    path = tmp_path / "loop.mlarr"
    aot.export(net, [x], path, {0: {0: "time", 1: "batch"}}, targets="cpu")
    x = draw(9, 5, 3).astype("float32")
    assert_allclose(mlarr_runtime.load(path)(x.asnumpy()), net(x), rtol=1e-4, atol=1e-6)


def test_backward_inside_a_trace_sums_over_the_steps():
    w = np.array(2.0)
    w.attach_grad()

    @mlarr.jit
    def train(x):
        with autograd.record():
            loss = npx.foreach(lambda row, s: (None, s * w + row), x, np.zeros(()))[1] * w
        loss.backward()

    train(np.array([1, 1, 1]))
    assert w.grad == 3 * 4 + 2 * 2 + 1


def keep(row, state):
    return row, state


@both_ways
@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x: npx.foreach(keep, [x, x[:1]], x), ValueError, "equally long"),
        (lambda x: npx.foreach(keep, x[0, 0], x), ValueError, r"got shapes \[\(\)\]"),
        (lambda x: npx.foreach(x, x, x), TypeError, "body must be a function"),
        (lambda x: npx.foreach(lambda r, s: r, x, x), ValueError, "outputs and the next states"),
        (lambda x: npx.foreach(lambda r, s: (r, [s, s]), x, x), ValueError, "1 states into 2"),
        (lambda x: npx.foreach(lambda r, s: (r, r), x, x, "a"), ValueError, r"a: .* to \(3,\)"),
        (lambda x: npx.foreach(lambda r, s: (r, s > 0), x, x), TypeError, "float32 to bool"),
        (lambda x: npx.while_loop(np.sum, np.sum, x), ValueError, "max_iterations must be given"),
        (lambda x: npx.while_loop(np.sum, np.sum, x, -1), ValueError, "negative, got -1"),
        (lambda x: npx.while_loop(np.sum, np.sum, [], 1), ValueError, "at least one array"),
        (lambda x: npx.cond(x, np.sum, np.sum, x), ValueError, r"one element, got \(2, 3\)"),
    ],
)
def test_bad_arguments(wrap, call, kind, message):
    with pytest.raises(kind, match=message):
        wrap(call)(np.ones((2, 3)))


def leaks(x):
    kept = []
    npx.foreach(lambda row, _: (kept.append(row * 2), []), x, [])
    return kept[0]


def branches_on_its_own_writes(x):
    count = np.zeros(())

    def step(row, _):
        count[...] = count + (1 if count < 1 else 5)
        return row, []

    return npx.foreach(step, x, [])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: npx.cond(x[0, 0], np.sum, np.abs, x), r"shapes \(\) and \(2, 3\)"),
        (lambda x: npx.cond(x[0, 0], np.abs, np.isnan, x), "dtypes float32 and bool"),
        (lambda x: npx.cond(x[0, 0], lambda: x, lambda: [x, x]), "give 1 and 2 arrays"),
        (lambda x: npx.foreach(lambda r, _: (np.flatnonzero(r), []), x, []), "cannot be stacked"),
        (leaks, "made in the body"),
        (branches_on_its_own_writes, "an array that the body writes"),
    ],
)
def test_what_one_trace_cannot_express_is_refused(call, message):
    with pytest.raises(error.MXNetError, match=message):
        mlarr.jit(call)(np.ones((2, 3)))
