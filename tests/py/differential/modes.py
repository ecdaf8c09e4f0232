"""The ways to run a program. Each raises if mlarr's answer is not the model's."""

import contextlib
import dataclasses
import math
import tempfile
import warnings

import numpy
from guarded import guarded

import mlarr
import mlarr_runtime
from mlarr import _runtime, aot, autograd, np, npx
from mlarr._deferred import limits

from . import model
from .drafting import Features
from .programs import data_for, is_float

MODES = {}


def mode(**features):
    def register(check):
        MODES[check.__name__] = (check, Features(**features))
        return check

    return register


def function_of(program):
    function = program.function(np=np, npx=npx, stored=lambda x, stype: x.tostype(stype))

    def densely(*arrays):
        results = function(*arrays)
        return [each if each.stype == "default" else each.tostype("default") for each in results]

    return densely


def runs(program):
    """The data and the expected outputs for each set of sizes that NumPy accepts."""
    for sizes in program.sizes:
        data = [data_for(program.seed, spec, sizes) for spec in program.inputs]
        try:
            yield data, model.expect(program, data)
        except (ValueError, IndexError):
            continue


def compare(program, results, expected):
    for name, result, (wanted, tolerance) in zip(program.outputs, results, expected, strict=True):
        result = result.asnumpy() if isinstance(result, np.ndarray) else result
        assert (result.dtype.name, result.shape) == (wanted.dtype, wanted.data.shape), name
        if not wanted.trust.is_known:
            continue
        if is_float(wanted.dtype):
            numpy.testing.assert_allclose(
                result.astype("float64"), wanted.data, 0, tolerance, err_msg=name
            )
        else:
            numpy.testing.assert_array_equal(result, wanted.data, err_msg=name)


def check_calls(program, function):
    for data, expected in runs(program):
        compare(program, function(*map(np.asarray, data)), expected)


@contextlib.contextmanager
def deferring(chosen):
    before = limits.use(chosen)
    try:
        yield
    finally:
        limits.use(before)


@mode()
def eager(program):
    check_calls(program, function_of(program))


@mode()
def deferred(program):
    with deferring(limits.Limits(large=2, most_ops=12)):
        check_calls(dataclasses.replace(program, sizes=program.sizes[::2]), function_of(program))


@mode()
def in_regions(program):
    """Reads parts of deferred results, which are then computed alone."""
    with deferring(limits.Limits(large=2, huge=4)):
        for data, expected in runs(dataclasses.replace(program, sizes=program.sizes[:1])):
            results, parts, wanted = function_of(program)(*map(np.asarray, data)), [], []
            for result, (value, tolerance) in zip(results, expected, strict=True):
                key = tuple(slice(size // 2, size // 2 + 2) for size in value.data.shape)
                parts.append(result[key].asnumpy())
                wanted.append((dataclasses.replace(value, data=value.data[key]), tolerance))
            compare(program, parts, wanted)


@mode()
def jitted(program):
    check_calls(program, mlarr.jit(function_of(program)))


@mode(floats=("float16", "float32", "float32", "float64"))
def between_guard_pages(program):
    function = mlarr.jit(function_of(program))
    for data, expected in runs(program):
        for side in ("start", "end"):
            compare(program, function(*(guarded(each, side) for each in data)), expected)


@mode(writes_inputs=False)
def exported(program):
    examples = [np.asarray(data_for(0, spec, program.sizes[0])) for spec in program.inputs]
    axes = {
        number: {axis: dim for axis, dim in enumerate(spec.dims) if dim != 1}
        for number, spec in enumerate(program.inputs)
    }
    with tempfile.NamedTemporaryFile(suffix=".mlarr") as file:
        try:
            aot.export(function_of(program), examples, file.name, axes, "cpu")
        except mlarr.error.ValueError as refusal:
            if "only one possible size" not in str(refusal):
                raise
            aot.export(function_of(program), examples, file.name, targets="cpu")
            program = dataclasses.replace(program, sizes=program.sizes[:1])
        artifact = mlarr_runtime.load(file.name)
    for number, (data, expected) in enumerate(runs(program)):
        try:
            results = artifact(*data)
        except ValueError as refusal:
            if number == 0 or "where the sizes must give" not in str(refusal):
                raise
        else:
            compare(program, results if isinstance(results, tuple) else [results], expected)


@mode()
def on_a_gpu(program):
    with mlarr.gpu(0):
        check_calls(
            dataclasses.replace(program, sizes=program.sizes[::2]), mlarr.jit(function_of(program))
        )


def enlarged(program):
    """The program with one size so large that its loops are shared among threads."""
    sizes = program.sizes[0]
    dims = [dim for spec in program.inputs for dim in spec.dims if dim != 1] or ["a"]
    data = [data_for(program.seed, spec, sizes) for spec in program.inputs]
    everything = dataclasses.replace(program, outputs=[step.name for step in program.steps])
    largest = max(
        [each.data.size for each in model.evaluate(everything, data)] + [each.size for each in data]
    )
    # A product of two such axes must still fit in memory.
    factor = min(math.ceil(2**17 / max(largest, 1)), 1500 // sizes[dims[0]])
    return dataclasses.replace(program, sizes=[sizes | {dims[0]: sizes[dims[0]] * factor + 1}])


@mode()
def on_threads(program):
    program = enlarged(program)
    function = mlarr.jit(function_of(program))
    for data, expected in runs(program):
        answers = []
        for count in (1, 2):
            before = _runtime.set_thread_count(count)
            try:
                answers.append([each.asnumpy() for each in function(*map(np.asarray, data))])
            finally:
                _runtime.set_thread_count(before)
        compare(program, answers[0], expected)
        for name, one, two in zip(program.outputs, *answers, strict=True):
            assert one.tobytes() == two.tobytes(), f"{name} depends on the threads"


def check_gradients(program, differentiate):
    """`differentiate(loss, positions)` gives the function that computes the gradients."""
    rng = numpy.random.default_rng(program.seed)
    positions = [number for number, spec in enumerate(program.inputs) if is_float(spec.dtype)]
    if not positions:
        return

    def loss_of(xp, outputs):
        floats = [each for each in outputs if is_float(each.dtype.name)]
        return sum(xp.sin(each + number).sum() for number, each in enumerate(floats))

    function = function_of(program)
    gradients_at = differentiate(lambda *arrays: loss_of(np, function(*arrays)), positions)
    for data, _ in runs(dataclasses.replace(program, sizes=program.sizes[::2])):
        # Ties are kinks, where finite differences say nothing.
        for number in positions:
            data[number] = numpy.asarray(data[number] + rng.uniform(-0.1, 0.1, data[number].shape))
        if not any(is_float(each.dtype) for each in model.evaluate(program, data)):
            return
        for number, gradient in zip(positions, gradients_at(*map(np.asarray, data)), strict=True):
            direction = rng.uniform(-1, 1, data[number].shape)

            def loss_at(distance):
                moved = [*data[:number], data[number] + distance * direction, *data[number + 1 :]]  # noqa: B023
                return loss_of(numpy, [each.data for each in model.evaluate(program, moved)])

            slope = smooth_slope(loss_at)
            if slope is not None:
                assert gradient.shape == direction.shape
                ours = (gradient.asnumpy() * direction).sum()
                assert math.isclose(ours, slope, rel_tol=1e-3, abs_tol=1e-3), (
                    f"v{number}: {ours} for {slope}"
                )


def smooth_slope(function, step=1e-7):
    """The slope at 0, or None if its estimates from either side and at two scales disagree."""
    here = function(0)
    slopes = [(function(each) - here) / each for each in (step, -step, 3 * step)]
    agree = all(math.isclose(each, slopes[0], rel_tol=1e-4, abs_tol=1e-4) for each in slopes)
    return (slopes[0] + slopes[1]) / 2 if agree else None


@mode(floats=("float64",), writes=False)
def on_the_tape(program):
    def differentiate(loss, positions):
        def gradients_at(*arrays):
            variables = [arrays[number] for number in positions]
            for variable in variables:
                variable.attach_grad()
            with autograd.record():
                result = loss(*arrays) + sum((each * 0).sum() for each in variables)
            return autograd.grad(result, variables)

        return gradients_at

    check_gradients(program, differentiate)


@mode(floats=("float64",), writes_inputs=False)
def differentiated(program):
    check_gradients(program, lambda loss, positions: mlarr.jit(mlarr.grad(loss, tuple(positions))))


def failure_of(name, program):
    """The exception that the mode raises, or None."""
    with warnings.catch_warnings(action="ignore"):
        try:
            MODES[name][0](program)
        except Exception as failure:
            return failure
    return None
