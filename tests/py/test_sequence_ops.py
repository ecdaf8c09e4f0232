"""What the rows of `rnn` and `ctc_loss` cannot express."""

import math

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mlarr
from mlarr import autograd, error, np, npx, profiler

IDENTITY = {"mode": "rnn_relu", "state_size": 1, "num_layers": 2}


def pass_through(data, *lengths, **options):
    """Two layers that copy their input."""
    parameters = np.array([1, 0, 1, 0, 0, 0, 0, 0])
    return npx.rnn(
        data, parameters, np.zeros((2, data.shape[1], 1)), *lengths, **IDENTITY | options
    )


def test_rnn_drops_between_layers_in_training_only():
    data = np.ones((50, 40, 1))
    assert_array_equal(pass_through(data, p=0.75), data)
    mlarr.random.seed(0)
    with autograd.train_mode():
        first, second = (pass_through(data, p=0.75).asnumpy() for _ in range(2))
    assert set(numpy.unique(first)) == {0, 4} and abs(first.mean() - 1) < 0.15
    assert (first != second).any()


def test_rnn_is_one_launch():
    data, parameters, state = np.ones((50, 40, 1)), np.ones(8), np.zeros((2, 40, 1))
    before = profiler.counters()["launches"]
    npx.rnn(data, parameters, state, **IDENTITY)
    assert profiler.counters()["launches"] == before + 1


def test_rnn_ignores_padding_and_takes_lengths_after_its_states():
    data, parameters = np.array([[[2]], [[math.nan]]]), np.ones(8)
    parameters.attach_grad()
    with autograd.record():
        output = npx.rnn(
            data, parameters, np.zeros((2, 1, 1)), [1], use_sequence_length=True, **IDENTITY
        )
    output.backward()
    assert output.reshape(-1).tolist() == [6, 0]
    assert parameters.grad.tolist() == [2, 0, 4, 0, 1, 1, 1, 1]


@pytest.mark.parametrize(("clips_nan", "expected"), [(True, -1), (False, math.nan)])
def test_lstm_clips_nan_if_asked(clips_nan, expected):
    zero = np.zeros((1, 1, 1))
    options = {"mode": "lstm", "state_size": 1, "num_layers": 1, "state_outputs": True}
    options |= {"lstm_state_clip_min": -1, "lstm_state_clip_max": 1}
    results = npx.rnn(
        zero, np.ones(16), zero, zero + math.nan, lstm_state_clip_nan=clips_nan, **options
    )
    assert_array_equal(results[2], expected)


@pytest.mark.parametrize(
    ("lengths", "options", "message"),
    [
        ((), {"mode": "elman"}, "mode must be one of"),
        ((), {"state_size": 2}, r"parameters must have shape \(22,\), got \(8,\)"),
        ((), {"num_layers": 0}, "num_layers must be positive"),
        ((), {"p": 2}, "p must be between"),
        ((), {"projection_size": 1}, "are for 'lstm'"),
        ((), {"lstm_state_clip_min": 0}, "must be a range"),
        ((), {"use_sequence_length": True}, "no sequence_length is given"),
        ((None, [1]), {}, "sequence_length is given"),
        (([1, 1],), {"use_sequence_length": True}, r"needs shape \(1,\)"),
        (([3],), {"use_sequence_length": True}, "at least 0 and less than 3, got 3"),
    ],
)
def test_rnn_refuses(lengths, options, message):
    with pytest.raises(error.ValueError, match=f"rnn: .*{message}"):
        pass_through(np.ones((2, 1, 1)), *lengths, **options)


def test_ctc_loss_stays_accurate_over_many_steps():
    # With equal scores, the loss counts the alignments of a label that has no repeats.
    time, label = 2000, [1, 2, 3]
    data = np.zeros((time, 1, 4))
    data.attach_grad()
    with autograd.record():
        loss = npx.ctc_loss(data, np.array([label]))
    loss.backward()
    assert_allclose(loss, time * math.log(4) - math.log(math.comb(time + 3, 6)), rtol=1e-6)
    # The first step is on the first label in 6 of every `time + 3` alignments.
    early = 6 / (time + 3)
    assert_allclose(data.grad[0, 0], [early - 0.75, 0.25 - early, 0.25, 0.25], rtol=1e-5)


def test_ctc_loss_has_no_gradient_for_padding_or_labels_that_do_not_fit():
    data = np.zeros((2, 2, 2))
    data[1, 0] = math.nan
    data.attach_grad()
    with autograd.record():
        loss = npx.ctc_loss(data, np.array([[1, 0], [1, 1]]), [1, 2], use_data_lengths=True)
    loss.backward()
    assert_allclose(loss, [math.log(2), math.inf])
    assert_allclose(data.grad, [[[0.5, -0.5], [0, 0]], [[0, 0], [0, 0]]])


@pytest.mark.parametrize(
    ("label", "options", "message"),
    [
        ([1], {}, r"got shapes \(3, 1, 4\) and \(1,\)"),
        ([[4]], {}, "a label must be at least 0 and less than 4, got 4"),
        ([[-1]], {}, "a label must be at least 0 and less than 4, got -1"),
        ([[1]], {"blank_label": "middle"}, "blank_label must be one of"),
        ([[1]], {"data_lengths": [2]}, "data_lengths is given"),
        ([[1]], {"label_lengths": [2], "use_label_lengths": True}, "less than 2, got 2"),
    ],
)
def test_ctc_loss_refuses(label, options, message):
    with pytest.raises(error.ValueError, match=f"ctc_loss: .*{message}"):
        npx.ctc_loss(np.zeros((3, 1, 4)), np.array(label), **options)


def test_ctc_loss_takes_fewer_than_2_to_the_31_scores():
    # Tracing needs no memory for the scores.
    loss = mlarr.jit(lambda n: npx.ctc_loss(np.zeros((2**10, 2, n)), np.ones((2, 64))))
    loss.lower(2**20 - 1)
    with pytest.raises(ValueError, match="fewer than 2"):
        loss.lower(2**20)
