"""`mlarr compile`."""

import argparse
import importlib
import inspect
import os
import re
import sys
import time
from collections import Counter
from typing import Any, NamedTuple

from mlarr import _runtime, aot, error, np
from mlarr._cli.support import add_command, readable_size
from mlarr._compile.targets import CPU_TARGETS, TARGETS

_STORAGES = ("csr", "row_sparse")
_DIMENSION = re.compile(r"(?P<size>\d{1,18})|(?P<name>[^\W\d]\w*)(=(?P<example>\d{1,18}))?")
_FUNCTION = re.compile(r"(?P<module>.+\.py|[\w.]+):(?P<name>[^\W\d][\w.]*)")


class _Input(NamedTuple):
    name: str
    dimensions: list[re.Match[str]]
    dtype: str
    storage: str


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "compile", compile_model)
    parser.add_argument("source", metavar="SOURCE")
    parser.add_argument(
        "-i",
        "--input",
        action="append",
        default=[],
        type=_read_input,
        metavar="NAME=SHAPE[:DTYPE][:STORAGE]",
        help="an input, such as data=batch,3,224,224 or tokens=batch,length:int64; repeat it for"
        " each. A size that is a name may vary, and height=224 also gives an example of it to"
        " trace with. The defaults are float32 and dense; the storage may be csr or row_sparse",
    )
    parser.add_argument("-o", "--output", help="the file to write (default: after SOURCE)")
    parser.add_argument(
        "-t",
        "--target",
        action="append",
        choices=TARGETS,
        help="repeat it for several; cpu is this machine (default: the three x86-64 levels)",
    )
    parser.add_argument("--keep-ir", action="store_true", help="store the IR, for retargeting")
    parser.add_argument("-q", "--quiet", action="store_true", help="report no progress")


def compile_model(options: argparse.Namespace) -> None:
    """Compile a model into an artifact.

    SOURCE is one of:
      PREFIX                an MXNet checkpoint: PREFIX-symbol.json and its last epoch
      PREFIX-0010.params    the same, at that epoch
      MODULE:NAME           a function or block, or a function of nothing that returns one
      FILE.py:NAME          the same, from a file
      FILE.mlarr            an artifact that holds its IR, to compile for other targets

    example:
      mlarr compile resnet-18 --input data=batch,3,224,224
    """
    start = time.monotonic()

    def progress(line: str) -> None:
        if not options.quiet:
            print(f"[{time.monotonic() - start:5.1f} s] {line}", file=sys.stderr, flush=True)

    source, targets = options.source, options.target or CPU_TARGETS
    if source.endswith(".mlarr"):
        if options.input or not options.output:
            options.usage_error("to retarget an artifact, give --output and no --input")
        path = options.output
        aot.retarget(source, path, targets, keep_ir=options.keep_ir, progress=progress)
    else:
        examples, dynamic_axes = _examples(options)
        function = _FUNCTION.fullmatch(source)
        stem = function["name"] if function else os.path.basename(source)
        path = options.output or re.sub(r"(-symbol\.json|\.params)$", "", stem) + ".mlarr"
        model = _find(function["module"], function["name"], len(examples)) if function else source
        settings: Any = {"keep_ir": options.keep_ir, "progress": progress}
        aot.export(model, examples, path, dynamic_axes, targets, **settings)
    progress(f"wrote {path} ({readable_size(os.path.getsize(path))})")


def _read_input(text: str) -> _Input:
    name, equals, rest = text.partition("=")
    shape, *kinds = rest.split(":")
    sizes = shape.strip("()[], ").split(",") if shape.strip("()[] ") else []
    dimensions = [match for size in sizes if (match := _DIMENSION.fullmatch(size.strip()))]
    if not name or not equals or len(dimensions) != len(sizes):
        raise argparse.ArgumentTypeError(f"expected the like of data=batch,3,8, got {text!r}")
    storage = kinds.pop() if kinds and kinds[-1] in _STORAGES else "default"
    dtype = ":".join(kinds) or "float32"
    if dtype not in _runtime.DTYPE_NAMES:
        raise argparse.ArgumentTypeError(
            f"the dtype must be one of {', '.join(_runtime.DTYPE_NAMES)}, got {dtype!r}"
        )
    return _Input(name, dimensions, dtype, storage)


def _examples(options: argparse.Namespace) -> tuple[dict[str, Any], dict[Any, dict[int, str]]]:
    """An array for each input, and the dynamic axes."""
    inputs: list[_Input] = options.input
    for name, count in Counter(each.name for each in inputs).items():
        if count > 1:
            options.usage_error(f"the input {name!r} is given {count} times")
    named = [size for each in inputs for size in each.dimensions if size["name"]]
    # Sizes that differ, so that the trace takes no two of them for equal.
    sizes = {name: 2 + i for i, name in enumerate(dict.fromkeys(size["name"] for size in named))}
    sizes |= {size["name"]: int(size["example"]) for size in named if size["example"]}

    examples, dynamic_axes = {}, {}
    for name, dimensions, dtype, storage in inputs:
        shape = [sizes[size["name"]] if size["name"] else int(size["size"]) for size in dimensions]
        examples[name] = _zeros(tuple(shape), dtype, storage)
        dynamic_axes[name] = {i: size["name"] for i, size in enumerate(dimensions) if size["name"]}
    return examples, dynamic_axes


def _zeros(shape: tuple[int, ...], dtype: str, storage: str) -> Any:
    if storage == "default":
        return np.zeros(shape, dtype)
    from mlarr.ndarray import sparse

    return sparse.zeros(storage, shape, dtype=dtype).as_np_ndarray()


def _find(module: str, name: str, input_count: int) -> Any:
    folder = ""
    if module.endswith(".py"):
        folder, module = os.path.split(module.removesuffix(".py"))
    sys.path.insert(0, os.path.abspath(folder))
    try:
        found = importlib.import_module(module)
    except ModuleNotFoundError as cause:
        raise error.ValueError(f"cannot import {module}: {cause}") from None
    for part in name.split("."):
        if not hasattr(found, part):
            raise error.ValueError(f"the module {module} has no {name!r}")
        found = getattr(found, part)
    return found() if _is_factory(found, input_count) else found  # type: ignore[operator]


def _is_factory(found: Any, input_count: int) -> bool:
    if not inspect.isfunction(found):
        return inspect.isclass(found)
    parameters = inspect.signature(found).parameters.values()
    return input_count > 0 and all(
        each.default is not each.empty or each.kind is each.VAR_KEYWORD for each in parameters
    )
