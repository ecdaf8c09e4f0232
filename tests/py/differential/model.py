"""What a program should give: NumPy in float64, with a bound on the errors of rounding."""

import dataclasses
import math
import warnings

import ml_dtypes
import numpy
from numpy.lib.stride_tricks import sliding_window_view

from .programs import Nature, is_float

# Beyond these, a narrow float overflows, or no longer holds an integer operand.
LARGEST_FLOAT, LARGEST_INTEGER_AS_FLOAT = 2**13, 2**8


class Npx:
    @staticmethod
    def relu(x):
        return numpy.maximum(x, 0)

    @staticmethod
    def sigmoid(x):
        return 1 / (1 + numpy.exp(-x))

    @staticmethod
    def log_softmax(x, axis):
        shifted = x - x.max(axis, keepdims=True)
        return shifted - numpy.log(numpy.exp(shifted).sum(axis, keepdims=True))

    @staticmethod
    def softmax(x, axis):
        return numpy.exp(Npx.log_softmax(x, axis))

    @staticmethod
    def topk(x, axis, k, ret_typ):
        if k > x.shape[axis]:
            raise ValueError("too few elements")
        order = numpy.argsort(-x.astype("float64"), axis, kind="stable").take(range(k), axis)
        return numpy.take_along_axis(x, order, axis)

    @staticmethod
    def windows(x, kernel, stride, pad, filling=0):
        if 0 in x.shape[1:]:
            raise ValueError("an image needs channels and pixels")
        widths = [(0, 0), (0, 0), *((each, each) for each in pad)]
        padded = numpy.pad(x, widths, constant_values=filling)
        return sliding_window_view(padded, kernel, (2, 3))[:, :, ::stride, ::stride]

    @staticmethod
    def convolution(x, weight, **window):
        return numpy.einsum("nchwij,fcij->nfhw", Npx.windows(x, **window), weight.astype("float64"))

    @staticmethod
    def pooling(x, pool_type, **window):
        windows = Npx.windows(x, **window, filling=-numpy.inf if pool_type == "max" else 0)
        return getattr(windows, pool_type)((-2, -1))

    @staticmethod
    def foreach(body, data, state):
        # A trace checks the body even if there are no rows.
        body(state, state)
        outputs = numpy.zeros_like(data)
        for number, row in enumerate(data):
            outputs[number], state = body(row, state)
        return outputs, state

    @staticmethod
    def while_loop(goes_on, body, states, max_iterations):
        for _ in range(max_iterations):
            if not goes_on(*states):
                break
            _, states = body(*states)
        return [], states

    @staticmethod
    def cond(holds, then, otherwise, inputs):
        return (then if holds(*inputs) else otherwise)(*inputs)


class Np:
    """NumPy, with two exceptions."""

    def __getattr__(self, name):
        return getattr(numpy, name)

    @staticmethod
    def take(x, indices, axis, mode):
        if x.shape[axis] == 0:
            raise IndexError("NumPy would wrap the indices for ever")
        return numpy.take(x, indices, axis, mode=mode)

    @staticmethod
    def argsort(x, axis):
        return numpy.argsort(x, axis, kind="stable")


NAMES = {"math": math, "np": Np(), "npx": Npx, "stored": lambda x, stype: x}


@dataclasses.dataclass
class Trust:
    """What is known of a value. Views share it."""

    is_exact: bool = True
    is_known: bool = True


@dataclasses.dataclass
class Value:
    data: numpy.ndarray
    dtype: str
    trust: Trust


def epsilon(dtype):
    """In float64 the model rounds too, and its plain sums more than mlarr's."""
    return float(ml_dtypes.finfo(dtype).eps) * (16 if dtype == "float64" else 1)


def peak(data):
    return float(abs(numpy.asarray(data, "float64")).max(initial=0))


def is_held_exactly(data, dtype):
    """With so few bits, sums in any order and products need no rounding either."""
    scaled = data * 64
    return (scaled == numpy.rint(scaled)).all() and (data.astype(dtype) == data).all()


class Model:
    """Runs steps. With `noise`, each inexact result is off by about its dtype's last bit."""

    def __init__(self, inputs, data, noise=None):
        self.noise = noise
        self.values = {
            spec.name: Value(self.widened(each, spec.dtype), spec.dtype, Trust())
            for spec, each in zip(inputs, data, strict=True)
        }

    @staticmethod
    def widened(data, dtype):
        return numpy.array(data, "float64" if is_float(dtype) else dtype)

    def run(self, step):
        operands = [self.values[name] for name in step.reads]
        names = NAMES | {name: self.values[name].data for name in step.reads}
        with numpy.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            trust = self.trust_in_operands(step, operands)
            if step.kind == "write":
                exec(step.text, names)
                result = self.values[step.name]
            elif step.kind == "view":
                result = dataclasses.replace(operands[0], data=eval(step.text, names))
            else:
                data = numpy.asarray(eval(step.text, names))
                data = data if is_float(step.dtype) else data.astype(step.dtype)
                result = Value(self.widened(data, step.dtype), step.dtype, Trust())
            if is_float(step.dtype):
                self.round(step, result, trust)
        result.trust.is_exact, result.trust.is_known = trust.is_exact, trust.is_known
        self.values[step.name] = result
        return result

    @staticmethod
    def trust_in_operands(step, operands):
        trust = Trust(
            all(each.trust.is_exact for each in operands),
            all(each.trust.is_known for each in operands),
        )
        floats = [each for each in operands if is_float(each.dtype)]
        integers = [each for each in operands if not is_float(each.dtype)]
        if step.nature is Nature.JUMPS:
            trust.is_known &= trust.is_exact
        if floats or is_float(step.dtype):
            trust.is_known &= all(peak(each.data) <= LARGEST_INTEGER_AS_FLOAT for each in integers)
        if ".astype" in step.text and "int" in step.dtype:
            bounds = numpy.iinfo(step.dtype)
            for each in floats:
                trust.is_known &= bool(
                    ((bounds.min <= each.data) & (each.data <= bounds.max)).all()
                )
        return trust

    def round(self, step, result, trust):
        trust.is_known &= peak(result.data) <= LARGEST_FLOAT
        if step.nature is Nature.MOVES:
            return
        trust.is_exact &= step.nature is not Nature.APPROXIMATES
        trust.is_exact &= bool(is_held_exactly(result.data, step.dtype))
        if self.noise and not trust.is_exact:
            shape = result.data.shape
            error = self.noise.uniform(0.5, 1, shape) * self.noise.choice([-1, 1], shape)
            if "foreach" in step.text:
                # Each step of the loop rounds.
                error *= math.sqrt(max(1, *self.values[step.reads[0]].data.shape))
            result.data += error * epsilon(step.dtype) * max(peak(result.data), 1 / 16)


def evaluate(program, data, noise=None):
    model = Model(program.inputs, data, noise)
    for step in program.steps:
        model.run(step)
    return [model.values[name] for name in program.outputs]


def expect(program, data):
    """Pairs of an output and how far mlarr's may be from it, which is 0 if it is exact."""
    outputs = evaluate(program, data)
    if all(each.trust.is_exact for each in outputs):
        return [(each, 0) for each in outputs]
    noise = numpy.random.default_rng(program.seed)
    trials = zip(*(evaluate(program, data, noise) for _ in range(4)), strict=True)
    pairs = []
    for output, others in zip(outputs, trials, strict=True):
        is_inexact = output.trust.is_known and not output.trust.is_exact
        spread = max(peak(other.data - output.data) for other in others) if is_inexact else 0
        pairs.append((output, 8 * spread))
    return pairs
