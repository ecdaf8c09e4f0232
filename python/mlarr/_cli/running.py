"""`mlarr run` and `mlarr bench`."""

import argparse
import json
import statistics
import time
from collections.abc import Sequence
from typing import Any

import numpy

import mlarr_runtime
from mlarr import error
from mlarr._cli.exchange import read_inputs, write_outputs
from mlarr._cli.support import add_command, readable_size, show
from mlarr._core import dtypes

_INPUTS_HELP = (
    "a .npy file for the next input, NAME=FILE for the named one, or a .npz file of named inputs"
)


def add_commands(commands: Any) -> None:
    run_parser = add_command(commands, "run", run)
    bench_parser = add_command(commands, "bench", bench)
    for parser in (run_parser, bench_parser):
        parser.add_argument("artifact", metavar="ARTIFACT")
        parser.add_argument("inputs", nargs="*", metavar="INPUT", help=_INPUTS_HELP)
        parser.add_argument("--entry", help="the entry point (default: the first)")
        parser.add_argument("--device", default="cpu", help="cpu (default), gpu, or gpu:NUMBER")
        parser.add_argument("--threads", type=int, help="how many threads to use (default: all)")
    run_parser.add_argument(
        "-o", "--output", help="a .npy file for one output, or a .npz file (default: print them)"
    )
    run_parser.add_argument("--seed", type=int, help="for a model that draws random numbers")
    run_parser.add_argument("--save", metavar="FILE", help="write the artifact with its new state")
    bench_parser.add_argument(
        "--size",
        action="append",
        default=[],
        type=_read_size,
        metavar="NAME=SIZE",
        help="the size of a named axis in the inputs that are made up (default: 1)",
    )
    bench_parser.add_argument("--seconds", type=float, default=2, help="how long (default: 2)")
    bench_parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def _load(options: argparse.Namespace) -> mlarr_runtime.Model:
    if options.threads is not None:
        mlarr_runtime.set_num_threads(options.threads)
    return mlarr_runtime.load(options.artifact, options.entry, device=options.device)


def run(options: argparse.Namespace) -> None:
    """Run an artifact on arrays from files.

    An artifact is native code: run only files that you would trust as a program.

    example:
      mlarr run resnet-18.mlarr images.npy --output scores.npy
    """
    model = _load(options)
    if options.seed is not None:
        model.seed(options.seed)
    results = model(**read_inputs(options.inputs, model.inputs))
    values = [results] if len(model.outputs) == 1 else results
    outputs = {spec.name: value for spec, value in zip(model.outputs, values, strict=True)}
    if options.output:
        write_outputs(options.output, outputs)
    else:
        for spec, value in zip(model.outputs, values, strict=True):
            show(str(spec._replace(shape=value.shape)))
            print(value)
    if options.save:
        model.save(options.save)


def bench(options: argparse.Namespace) -> None:
    """Time an artifact's load, its first answer and its later ones.

    Inputs that are not given are made up: random floats, and zeros for other dtypes.

    example:
      mlarr bench resnet-18.mlarr --size batch=16
    """
    if not 0 <= options.seconds < float("inf"):
        options.usage_error(f"--seconds must not be negative or infinite, got {options.seconds}")
    start = time.perf_counter()
    model = _load(options)
    load = time.perf_counter() - start
    inputs = read_inputs(options.inputs, model.inputs)
    inputs |= _make_up(model.inputs, inputs, dict(options.size))

    times: list[float] = []
    end = time.perf_counter() + options.seconds
    while len(times) < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        model(**inputs)
        times.append(time.perf_counter() - start)
    first, *later = times
    seconds = {
        "load": load,
        "first_call": first,
        "fastest": min(later),
        "median": statistics.median(later),
        "90th_percentile": sorted(later)[len(later) * 9 // 10],
    }
    with open("/proc/self/status") as status:
        peak = 1024 * int(status.read().partition("VmHWM:")[2].split()[0])
    if options.json:
        facts = {"target": model.target, "calls": len(times), "peak_bytes": peak}
        print(json.dumps(facts | {f"{name}_seconds": each for name, each in seconds.items()}))
        return
    shapes = (spec._replace(shape=inputs[spec.name].shape) for spec in model.inputs)
    show(f"{model.name}({', '.join(map(str, shapes))}) on {model.target}, {len(times)} calls")
    for name, each in seconds.items():
        print(f"  {name.replace('_', ' '):16}{1000 * each:10.3f} ms")
    print(f"  {'peak memory':16}{readable_size(peak):>14}, with Python's own")


def _read_size(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise argparse.ArgumentTypeError(f"expected the like of batch=16, got {text!r}")
    return name, int(size)


def _make_up(
    specs: Sequence[mlarr_runtime.TensorSpec], given: dict[str, Any], sizes: dict[Any, int]
) -> dict[str, Any]:
    names = {size for spec in specs for size in spec.shape if isinstance(size, str)}
    if unknown := sizes.keys() - names:
        raise error.ValueError(f"the named axes are {sorted(names)}, not {min(unknown)!r}")
    for spec in specs:
        for name, size in zip(spec.shape, getattr(given.get(spec.name), "shape", ()), strict=False):
            if name in names and sizes.setdefault(name, size) != size:
                raise error.ValueError(f"{name} is {sizes[name]}, but {size} in {spec.name!r}")

    made, generator = {}, numpy.random.default_rng(0)
    for spec in (spec for spec in specs if spec.name not in given):
        if spec.storage != "default":
            raise error.ValueError(f"give a file for {spec.name!r}: its pattern decides the time")
        shape = [size if isinstance(size, int) else sizes.get(size, 1) for size in spec.shape]
        dtype = dtypes.as_dtype(spec.dtype, "bench")
        try:
            made[spec.name] = numpy.zeros(shape, dtype)
        except ValueError:
            raise error.MemoryError(f"an input of shape {tuple(shape)} is too large") from None
        if dtypes.is_float(dtype):
            made[spec.name][...] = generator.random(shape, "float32")
    return made
