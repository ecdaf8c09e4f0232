"""What rows of op_table cannot say about npx's layers: state, randomness, edges and errors."""

import layer_references as ref
import numpy
import pytest
from op_checks import assert_matches

import mlarr
from mlarr import autograd, error, np, npx


def drawn(*shape, seed=0):
    return numpy.random.default_rng(seed).uniform(-2, 2, shape).astype("float32")


def gradient(function, x):
    x = np.array(x)
    x.attach_grad()
    with autograd.record():
        y = function(x)
    y.backward()
    return x.grad.asnumpy()


@pytest.mark.parametrize("wrap", [lambda f: f, mlarr.jit], ids=["eager", "jit"])
def test_batch_norm_learns_running_statistics_while_recording(wrap):
    mean, variance, gamma, beta = np.zeros(3), np.ones(3), np.array([1, 2, 3]), np.ones(3)
    layer = wrap(
        lambda x: npx.batch_norm(
            x, gamma, beta, mean, variance, 0.5, 0.75, fix_gamma=False, output_mean_var=True
        )
    )
    expected = numpy.array([[0.0] * 3, [1.0] * 3])
    for batch in (2, 5):
        data, head = drawn(batch, 3, 4), drawn(batch, 3, 4, seed=1)
        x = np.array(data)
        x.attach_grad()
        with autograd.record():
            y, batch_mean, factor = layer(x)
        standard, centre, spread = ref.standardized(data.astype("float64"), (0, 2), 0.5)
        expected += ([centre.ravel(), data.var((0, 2))] - expected) / 4
        assert_matches(np.array([mean, variance]), expected)
        assert_matches(y, ref.scaled(standard, [1, 2, 3], 1))
        assert_matches(np.array([batch_mean, factor]), [centre.ravel(), 1 / spread.ravel()])

        y.backward(np.array(head))
        kept = head - head.mean((0, 2), keepdims=True)
        kept = kept - standard * (head * standard).mean((0, 2), keepdims=True)
        assert_matches(x.grad, ref.scaled(kept / spread, [1, 2, 3], 0))
    assert_matches(np.array([mean, variance]), expected)


def test_batch_norm_leaves_running_statistics_alone():
    data, ones = drawn(2, 3, 4), numpy.ones(3)
    mean, variance = np.ones(3), np.ones(3)
    vectors = (np.ones(3), np.ones(3), mean, variance)
    with autograd.train_mode():
        frozen = npx.batch_norm(np.array(data), *vectors, use_global_stats=True)
        assert npx.batch_norm(np.ones((0, 3, 4)), *vectors).shape == (0, 3, 4)
    assert_matches(frozen, ref.batch_norm(data, ones, ones, ones, ones))
    assert mean.tolist() == variance.tolist() == [1, 1, 1]


def test_fixed_gamma_becomes_ones_and_has_no_gradient():
    x, gamma = np.array(drawn(2, 3, 4)), np.array([1, 2, 3])
    gamma.attach_grad()
    with autograd.record():
        y = npx.batch_norm(x, gamma, np.zeros(3), moving_mean=np.zeros(3), moving_var=np.ones(3))
    y.backward(x)
    assert_matches(y, ref.standardized(x.asnumpy(), (0, 2), 1e-3)[0])
    assert (gamma.tolist(), gamma.grad.tolist()) == ([1, 1, 1], [0, 0, 0])


@pytest.mark.parametrize(("dtype", "low", "high"), [("float32", 1e6, 1e6 + 1), ("float16", 0, 6e4)])
def test_variance_neither_cancels_nor_overflows(dtype, low, high):
    y = npx.layer_norm(
        np.array([[low, high] * 500] * 2, dtype), np.ones(1000), np.zeros(1000), eps=0
    )
    assert y.dtype == dtype
    assert_matches(y, [[-1, 1] * 500] * 2)


def test_average_of_float16_does_not_overflow():
    y = npx.pooling(np.full((2, 2, 4), 6e4, "float16"), (2,), pool_type="avg")
    assert y.dtype == "float16"
    assert_matches(y, numpy.full((2, 2, 3), 6e4))


def test_first_maximum_takes_the_gradient_of_its_window():
    pool = lambda x: npx.pooling(x, (3,), pad=1)  # noqa: E731
    assert gradient(pool, [[[1, 1, 1, 0, 2]]]).tolist() == [[[2, 1, 0, 0, 2]]]
    pool = lambda x: npx.roi_pooling(x, np.array([[0, 0, 0, 2, 0]]), (1, 1), 1)  # noqa: E731
    assert gradient(pool, [[[[0, 1, 1]]]]).tolist() == [[[[0, 1, 0]]]]


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (
            lambda x: npx.pooling(x, (2,), 2, 0, "lp", p_value=2),
            [[[0, 0, 3, 4]]],
            [[[0, 0, 0.6, 0.8]]],
        ),
        (lambda x: npx.leaky_relu(x, act_type="elu"), [1000, 0], [1, 0.25]),
        (npx.leaky_relu, [1, 0], [1, 0.25]),
        (npx.smooth_l1, [-numpy.inf, 1, 3e38], [-1, 1, 1]),
        (lambda x: npx.masked_log_softmax(x, np.array([[0], [1]])), [[1, 2], [3, 3]], [[0, 0]] * 2),
    ],
)
def test_gradient_at_corners(function, x, expected):
    assert_matches(gradient(function, x), expected)


def test_empty_batches():
    x, w = np.ones((0, 2, 5, 5)), np.ones((2, 2, 3, 3))
    assert npx.deconvolution(x, w).shape == (0, 2, 7, 7)
    assert npx.pooling(x, (2, 2)).shape == (0, 2, 4, 4)
    assert not gradient(lambda w: npx.convolution(x, w, pad=1), w).any()
    assert npx.roi_pooling(w, np.ones((0, 5)), (2, 3), 1).shape == (0, 2, 2, 3)


def test_new_sizes_compile_nothing():
    def run(batch, size):
        y = npx.convolution(np.ones((batch, size, size, size)), np.ones((2, size, 3, 3)), pad=1)
        return npx.pooling(y, (2, 2), 2, pooling_convention="full")

    run(2, 6)
    before = mlarr.profiler.counters()
    assert run(3, 9).shape == (3, 2, 5, 5)
    after = mlarr.profiler.counters()
    assert all(after[kind] == before[kind] for kind in ("compiles", "cache_hits"))


def test_one_trace_serves_other_image_sizes():
    w, traces = drawn(3, 2, 3, 3), []

    @mlarr.jit
    def network(x, w):
        traces.append(x.shape)
        y = npx.pooling(npx.convolution(x, w, pad=1), (2, 2), 2, 0, "avg", "full")
        return npx.deconvolution(y, w, stride=2)

    for shape in [(2, 2, 4, 5), (3, 2, 7, 6), (5, 2, 10, 19)]:
        x = drawn(*shape)
        y = ref.pooling(
            ref.convolution(x, w, pad=1), (2, 2), 2, 0, "avg", pooling_convention="full"
        )
        assert_matches(network(np.array(x), np.array(w)), ref.deconvolution(y, w, stride=2))
    assert len(traces) == 2


def test_dropout_acts_in_training_or_always():
    mlarr.random.seed(0)
    x = np.ones((100, 100))
    copy = npx.dropout(x)
    assert (copy.asnumpy() == 1).all()
    copy[0] = 0
    assert (x.asnumpy() == 1).all()

    x.attach_grad()
    with autograd.record():
        y = npx.dropout(x, 0.75)
    y.backward()
    assert set(y.asnumpy().flat) == {0, 4}
    assert y.asnumpy().mean() == pytest.approx(1, abs=0.07)
    assert_matches(x.grad, y)
    assert not npx.dropout(x * numpy.inf, 1, "always").asnumpy().any()


def test_dropout_shares_draws_along_axes_and_not_between_calls():
    mlarr.random.seed(0)
    drop = mlarr.jit(lambda x: npx.dropout(x, mode="always", axes=(-1,)))
    first, second = (drop(np.ones((100, 3), "float16")).asnumpy() for _ in range(2))
    assert first.dtype == "float16"
    assert {tuple(row) for row in first} == {(0, 0, 0), (2, 2, 2)}
    assert (first != second).any()


def test_rrelu_draws_slopes_in_training():
    mlarr.random.seed(0)
    rrelu = lambda x: npx.leaky_relu(x, None, "rrelu", lower_bound=0.25, upper_bound=0.5)  # noqa: E731
    positive, negative = gradient(rrelu, [[1] * 1000, [-1] * 1000])
    assert (positive == 1).all()
    assert 0.25 <= negative.min() < 0.26
    assert 0.49 < negative.max() <= 0.5


IMAGE, FILTERS = (2, 4, 5, 5), (6, 4, 3, 3)
BAD_CALLS = [
    ("convolution", [IMAGE, (6, 3, 3, 3)], {}, r"takes 3 channel\(s\), got 4"),
    ("convolution", [IMAGE, (6, 1, 3, 3)], {"num_group": 4}, "does not divide into 4"),
    ("convolution", [IMAGE, FILTERS], {"num_group": 0}, "num_group must be"),
    ("convolution", [IMAGE, FILTERS, (4,)], {}, r"bias must have shape \(6,\)"),
    ("convolution", [IMAGE, FILTERS], {"kernel": (2, 2)}, "does not end in kernel"),
    ("convolution", [IMAGE, FILTERS], {"dilate": 3}, "spans 7 elements"),
    ("convolution", [IMAGE, FILTERS], {"stride": (1, 0)}, r"stride must be 2 .* got \(1, 0\)"),
    ("convolution", [IMAGE, FILTERS], {"pad": (1,)}, "pad must be 2"),
    ("convolution", [IMAGE, FILTERS], {"pad": 2**40, "stride": 2**40}, "64 bits"),
    ("convolution", [IMAGE, FILTERS], {"num_filter": 5}, "num_filter is 5"),
    ("convolution", [IMAGE, FILTERS], {"no_bias": False}, "no bias is given"),
    ("convolution", [IMAGE, FILTERS], {"layout": "NCW"}, "layout must be"),
    ("convolution", [IMAGE, (6, 4, 3)], {}, "equally many axes"),
    ("deconvolution", [IMAGE, (4, 2, 3, 3)], {"adj": 1}, "adj must be less than stride"),
    ("deconvolution", [IMAGE, (4, 2, 3, 3)], {"pad": 4}, "must not be negative"),
    ("deconvolution", [IMAGE, (4, 2, 3, 3)], {"target_shape": (8, 7)}, r"only \(7, 7\)"),
    ("pooling", [IMAGE], {}, "needs a kernel"),
    ("pooling", [(2, 3)], {"kernel": 1}, "1 to 3 more axes"),
    ("pooling", [IMAGE], {"kernel": (6, 2), "stride": 3, "pooling_convention": "full"}, "exceeds"),
    ("pooling", [IMAGE], {"kernel": 2, "pool_type": "lp"}, "needs a p_value"),
    ("pooling", [IMAGE], {"kernel": 2, "pad": 1, "pooling_convention": "same"}, "takes no pad"),
    ("roi_pooling", [IMAGE, (3, 4)], {"pooled_size": 2, "spatial_scale": 1}, r"\(regions, 5\)"),
    ("deformable_convolution", [IMAGE, (2, 9, 3, 3), FILTERS], {}, r"\(2, 18, 3, 3\)"),
    ("deformable_convolution", [IMAGE, (2, 18, 3, 3), (6, 3, 3, 3)], {}, "takes 3 channel"),
    ("batch_norm", [IMAGE, (4,), (4,), (4,), (5,)], {}, r"running_var must have shape \(4,\)"),
    ("layer_norm", [IMAGE, (1,), (5,)], {}, r"gamma must have shape \(5,\), got \(1,\)"),
    ("layer_norm", [IMAGE, (5,), (5,)], {"eps": -1}, "eps must not be negative"),
    ("group_norm", [IMAGE, (4,), (4,)], {"num_groups": 3}, "4 channels do not divide into 3"),
    ("instance_norm", [(2, 4), (4,), (4,)], {}, r"got \(2, 4\)"),
    ("embedding", [(2,), (5, 3)], {"input_dim": 4}, "input_dim is 4"),
    ("fully_connected", [(2, 3), (5, 3)], {"num_hidden": 3}, "num_hidden is 3"),
    ("dropout", [(2,)], {"p": 1.5}, "between 0 and 1"),
    ("leaky_relu", [(2, 3)], {"act_type": "prelu"}, "gamma"),
    ("leaky_relu", [(2, 1), (3,)], {"act_type": "prelu"}, "does not fit"),
    ("softmax", [(2, 3), (3,)], {}, r"length must have shape \(2,\)"),
    ("masked_softmax", [(3,), (2, 3)], {}, "does not broadcast"),
    ("interleaved_matmul_selfatt_qk", [(5, 2, 8)], {"heads": 2}, "does not hold 3"),
    ("interleaved_matmul_encdec_qk", [(5, 1, 4), (5, 2, 8)], {"heads": 2}, "one batch size"),
    (
        "interleaved_matmul_encdec_valatt",
        [(5, 2, 8), (1, 3, 5)],
        {"heads": 2},
        r"\(4, queries, 5\)",
    ),
]


@pytest.mark.parametrize(("name", "shapes", "options", "message"), BAD_CALLS)
def test_bad_arguments_are_named(name, shapes, options, message):
    operands = [np.asarray(numpy.ones(shape, "float32")) for shape in shapes]
    with pytest.raises(error.ValueError, match=f"^{name}: .*{message}"):
        getattr(npx, name)(*operands, **options)


def test_a_parameter_that_is_no_number_is_named():
    with pytest.raises(error.TypeError, match="dropout: p must be a number, got 'half'"):
        npx.dropout(np.ones(3), "half")


@pytest.mark.parametrize("length", [2, [2]])
def test_length_of_a_lone_line(length):
    assert npx.softmax(np.ones(3), np.array(length)).tolist() == [0.5, 0.5, 0]


def test_an_error_carries_the_name_of_its_op():
    with pytest.raises(error.ValueError, match="in the op named 'pool1'"):
        npx.pooling(np.ones(3), name="pool1")
