"""The ways to run a program. Each raises if mlarr's answer is not the model's."""

import dataclasses
import re
import tempfile
import warnings

from deferring import deferring
from guarded import guarded

import mlarr
import mlarr_runtime
from mlarr import _runtime, aot, autograd, np
from mlarr._deferred import limits

from . import model
from .drafting import Features
from .gradients import check_gradients
from .programs import data_for
from .running import check_calls, compare, function_of, runs

MODES = {}


def mode(**features):
    def register(check):
        MODES[check.__name__] = (check, Features(**features))
        return check

    return register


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
    valid = [
        sizes for sizes in program.sizes if any(runs(dataclasses.replace(program, sizes=[sizes])))
    ]
    if not valid:
        return
    program = dataclasses.replace(program, sizes=valid)
    examples = [np.asarray(data_for(0, spec, valid[0])) for spec in program.inputs]
    axes = {
        number: {axis: dim for axis, dim in enumerate(spec.dims) if dim != 1}
        for number, spec in enumerate(program.inputs)
    }
    with tempfile.NamedTemporaryFile(suffix=".mlarr") as file:
        try:
            aot.export(function_of(program), examples, file.name, axes, "cpu")
        except mlarr.error.ValueError as refusal:
            if not re.search("only one possible size|does not broadcast", str(refusal)):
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
    """The program with one size doubled until its loops are shared among threads."""
    sizes = program.sizes[0]
    dim = next((dim for spec in program.inputs for dim in spec.dims if dim != 1), "a")
    everything = dataclasses.replace(program, outputs=program.names)
    while sizes[dim] < 1000:
        larger = sizes | {dim: 2 * sizes[dim] + 1}
        data = [data_for(0, spec, larger) for spec in program.inputs]
        try:
            values = model.evaluate(everything, data)
        except (ValueError, IndexError):
            break
        sizes = larger
        if max(each.data.size for each in values) > 2**16:
            break
    return dataclasses.replace(program, sizes=[sizes])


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


@mode(floats=("float32", "float64"), writes=False)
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


@mode(floats=("float32", "float64"), writes_inputs=False)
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
