"""Ops that loop over time. The references handle one sequence at a time."""

import itertools

import numpy
from scipy.special import expit, log_softmax, logsumexp

from .rows import OpCase, between, call, values

GATES = {"rnn_relu": 1, "rnn_tanh": 1, "gru": 3, "lstm": 4}


def advance(mode, driven, recurrent, h, c, clip):
    if mode == "gru":
        (r, z, n), (hr, hz, hn) = numpy.split(driven, 3), numpy.split(recurrent, 3)
        z = expit(z + hz)
        return (1 - z) * numpy.tanh(n + expit(r + hr) * hn) + z * h, c
    summed = driven + recurrent
    if mode != "lstm":
        return numpy.maximum(summed, 0) if mode == "rnn_relu" else numpy.tanh(summed), c
    i, f, g, o = numpy.split(summed, 4)
    c = numpy.clip(expit(f) * c + expit(i) * numpy.tanh(g), *clip)
    return expit(o) * numpy.tanh(c), c


def rnn(data, parameters, state, cell=None, *, mode, state_size, num_layers, **options):
    directions = 2 if options.get("bidirectional") else 1
    projected = options.get("projection_size")
    lengths = options.get("sequence_length", [len(data)] * data.shape[1])
    clip = [options.get("lstm_state_clip_min", -1e99), options.get("lstm_state_clip_max", 1e99)]
    gates, size = GATES[mode] * state_size, projected or state_size
    numbers = iter(parameters)
    biases = parameters[-2 * gates * len(state) :].reshape(-1, 2, gates)

    def take(*shape):
        return numpy.fromiter(numbers, float, numpy.prod(shape)).reshape(shape)

    h, c = state.copy(), (state if cell is None else cell).copy()
    for layer in range(num_layers):
        output = numpy.zeros((*data.shape[:2], directions, size))
        for direction in range(directions):
            n = layer * directions + direction
            from_input, from_state = take(gates, data.shape[2]), take(gates, size)
            projection = take(size, state_size) if projected else numpy.eye(size)
            for b, length in enumerate(lengths):
                for t in range(length)[:: -1 if direction else 1]:
                    driven = from_input @ data[t, b] + biases[n, 0]
                    recurrent = from_state @ h[n, b] + biases[n, 1]
                    hidden, c[n, b] = advance(mode, driven, recurrent, h[n, b], c[n, b], clip)
                    output[t, b, direction] = h[n, b] = projection @ hidden
        data = output.reshape(*data.shape[:2], directions * size)
    return [data, h, c][: 2 + (mode == "lstm")] if options.get("state_outputs") else data


def network(mode, layers=1, time=4, **options):
    directions = 2 if options.get("bidirectional") else 1
    batch, features, hidden = 3, 2, 5
    size, gates = options.get("projection_size", hidden), GATES[mode] * hidden
    widths = [features] + [directions * size] * (layers - 1)
    count = sum(gates * (width + size + 2) + size * hidden * (size != hidden) for width in widths)
    arrays = [values(time, batch, features), between(-0.5, 0.5, directions * count)]
    arrays += [
        values(layers * directions, batch, n) for n in [size, hidden][: 1 + (mode == "lstm")]
    ]
    return call(*arrays, mode=mode, state_size=hidden, num_layers=layers, **options)


def ctc_loss(data, label, data_lengths=None, label_lengths=None, blank_label="first", **flags):
    """Sums over every path."""
    time, _, alphabet = data.shape
    blank, padding = (0, 0) if blank_label == "first" else (alphabet - 1, -1)
    scores, losses = log_softmax(data, axis=2), []
    for b, row in enumerate(label.tolist()):
        count = [*row, padding].index(padding) if label_lengths is None else label_lengths[b]
        steps = time if data_lengths is None else data_lengths[b]
        paths = [
            sum(scores[t, b, symbol] for t, symbol in enumerate(path))
            for path in itertools.product(range(alphabet), repeat=steps)
            if [symbol for symbol, _ in itertools.groupby(path) if symbol != blank] == row[:count]
        ]
        losses.append(-logsumexp(paths) if paths else numpy.inf)
    return numpy.array(losses)


LENGTHS = {"sequence_length": numpy.array([4, 0, 2]), "use_sequence_length": True}
CLIP = {"lstm_state_clip_min": -0.5, "lstm_state_clip_max": 0.75}
LABELS = numpy.array([[1, 1, 2], [2, 0, 1], [0, 0, 0]])

CASES = [
    OpCase(
        "npx.rnn",
        rnn,
        [
            network("lstm", state_outputs=True, projection_size=2, **CLIP, **LENGTHS),
            network("gru", 2, bidirectional=True, state_outputs=True, **LENGTHS),
            network("rnn_relu", time=0, state_outputs=True),
        ],
        dtypes=("float32",),
    ),
    OpCase("npx.rnn", rnn, [network("rnn_tanh")], dtypes=("float64", "float16"), grad_order=2),
    OpCase("npx.rnn", rnn, [network("rnn_relu", 2)], dtypes=("float32",), grad_order=0),
    OpCase(
        "npx.ctc_loss",
        ctc_loss,
        [
            call(values(5, 3, 3), LABELS.astype("float32")),
            call(values(3, 3, 3), LABELS),
            call(values(4, 3, 3), LABELS - 1, blank_label="last"),
            call(values(2, 3, 3), LABELS[:, :0]),
        ],
        dtypes=("float32",),
        grad_order=2,
    ),
    OpCase(
        "npx.ctc_loss",
        ctc_loss,
        [
            call(
                values(4, 3, 3),
                LABELS,
                numpy.array([4, 2, 0]),
                numpy.array([2, 1, 0]),
                use_data_lengths=True,
                use_label_lengths=True,
            )
        ],
        dtypes=("float64",),
    ),
]

TESTED_ELSEWHERE = dict.fromkeys(
    ["npx.foreach", "npx.while_loop", "npx.cond"], "test_control_flow.py"
)
