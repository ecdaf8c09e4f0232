"""The exported example models beside ONNX Runtime: start-up, memory, latency and compile time.

Both must first agree with PyTorch. The exit status is 1 if a figure misses its target.
"""

import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy
from peers import peers_python

import mlarr_runtime

HERE = Path(__file__).resolve().parent
ENGINES = ("mlarr_runtime", "onnxruntime")
BATCHES = (1, 16)
TOKENS = 64
SIGNATURES = {
    "resnet18": ["images=batch,3,224,224"],
    "minilm": ["tokens=batch,length:int64", "mask=batch,length:int64"],
}

TOLERANCE = 1e-4
COMPILE_LIMIT_SECONDS = 20
START_TARGET = 3
LATENCY_TARGETS = {"resnet18": 1.2, "minilm": 1.1}
LEAST_INT8_COSINE = 0.98
MOST_INT8_SIZE = 0.3


def inputs_for(name: str, batch: int) -> dict[str, Any]:
    random = numpy.random.default_rng(batch)
    if name == "resnet18":
        return {"images": random.standard_normal((batch, 3, 224, 224), "float32")}
    lengths = TOKENS - 3 * numpy.arange(batch)
    mask = (numpy.arange(TOKENS) < lengths[:, None]).astype("int64")
    return {"tokens": random.integers(1000, 30000, mask.shape) * mask, "mask": mask}


def compile_seconds(name: str, folder: Path, function: str = "pretrained") -> float:
    """The whole command, with an empty kernel cache."""
    source = f"{HERE.parent / 'examples' / name}.py:{function}"
    command = [sys.executable, "-m", "mlarr", "compile", source, "--quiet", "--target=cpu"]
    command += [f"--output={folder}/{function}.mlarr", *(f"--input={x}" for x in SIGNATURES[name])]
    start = time.perf_counter()
    subprocess.run(command, check=True, env=os.environ | {"MLARR_CACHE_DIR": f"{folder}/cache"})
    return time.perf_counter() - start


def measure(python: Path, folder: Path, batch: int, rounds: int) -> list[dict[str, float]]:
    """Each engine's median figures. Both run in the peers' Python, in turns."""
    environment = os.environ | {"PYTHONPATH": str(Path(mlarr_runtime.__file__).parents[1])}

    def run(engine: str) -> dict[str, float]:
        command = [
            str(each) for each in (python, HERE / "artifact_worker.py", engine, folder, batch, 1)
        ]
        return json.loads(subprocess.check_output(command, env=environment))

    runs = [[*map(run, ENGINES)] for _ in range(rounds)]
    return [
        {key: statistics.median(run[key] for run in column) for key in column[0]}
        for column in zip(*runs, strict=True)
    ]


def compare(name: str, python: Path, folder: Path, rounds: int) -> Iterator[tuple[str, bool]]:
    """Lines of a report, each with whether it meets its target."""
    for batch in BATCHES:
        numpy.savez(folder / f"inputs-{batch}.npz", **inputs_for(name, batch))
    references = [python, "-Wignore", HERE / "artifact_references.py", name, folder]
    subprocess.run([str(each) for each in references], check=True)
    seconds = compile_seconds(name, folder)
    yield f"{name}: compiles in {seconds:.1f} s", seconds < COMPILE_LIMIT_SECONDS

    for batch in BATCHES:
        ours, theirs = measure(python, folder, batch, rounds)
        title = f"{name}, batch {batch}:"
        if not max(ours["error"], theirs["error"]) <= TOLERANCE:
            sys.exit(f"{title} errors of {ours['error']}, and {theirs['error']} in ONNX Runtime")
        yield f"{title} differs from PyTorch by {ours['error']:.1e} of the largest value", True
        if batch == 1:
            ratio, times = _speed("first", ours, theirs)
            parts = f"load alone {_speed('load', ours, theirs)[1]}"
            parts += f"; not counted: import, {_speed('import', ours, theirs)[1]}"
            line = f"load and first answer {ratio:.2f}× sooner (target {START_TARGET}×), {times}"
            yield f"{title} {line} ({parts})", ratio >= START_TARGET
        ratio, times = _speed("steady", ours, theirs)
        line = f"steady speed {ratio:.2f}× (target {LATENCY_TARGETS[name]}×), {times}"
        yield f"{title} {line}", ratio >= LATENCY_TARGETS[name]
        line = f"peak memory {ours['peak'] / 2**20:.0f} against {theirs['peak'] / 2**20:.0f} MiB"
        yield f"{title} {line}", ours["peak"] <= theirs["peak"]
    yield from compare_int8(name, folder, rounds)


def compare_int8(name: str, folder: Path, rounds: int) -> Iterator[tuple[str, bool]]:
    """The quantized artifact beside our own in float32, in turns in this process."""
    compile_seconds(name, folder, "quantized")
    files = [folder / f"{function}.mlarr" for function in ("quantized", "pretrained")]
    share = files[0].stat().st_size / files[1].stat().st_size
    yield f"{name}, int8: {share:.0%} of the size in float32", share <= MOST_INT8_SIZE
    for batch in BATCHES:
        inputs = inputs_for(name, batch)
        calls = [functools.partial(mlarr_runtime.load(file), **inputs) for file in files]
        narrow, wide = (call() for call in calls)
        lengths = numpy.linalg.norm(narrow, axis=1) * numpy.linalg.norm(wide, axis=1)
        cosine = ((narrow * wide).sum(1) / lengths).min()
        times = [[min(timeit.repeat(c, number=1, repeat=3)) for c in calls] for _ in range(rounds)]
        speed = statistics.median(theirs / ours for ours, theirs in times)
        line = f"{speed:.2f}× the speed of float32, at a cosine similarity of {cosine:.4f}"
        yield f"{name}, int8, batch {batch}: {line}", cosine >= LEAST_INT8_COSINE


def _speed(key: str, ours: dict[str, float], theirs: dict[str, float]) -> tuple[float, str]:
    return theirs[key] / ours[key], f"{1e3 * ours[key]:.1f} against {1e3 * theirs[key]:.1f} ms"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MODEL", help=" or ".join(SIGNATURES))
    parser.add_argument("--threads", type=int, default=2, help="cores that each engine may use")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peers-python", type=Path, help="a Python with what peers.py lists")
    options = parser.parse_args()
    if not set(options.names) <= set(SIGNATURES) or min(options.threads, options.rounds) < 1:
        parser.error(f"the models are {', '.join(SIGNATURES)}; threads and rounds are positive")

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    python, all_met = options.peers_python or peers_python(), True
    for name in options.names or SIGNATURES:
        with tempfile.TemporaryDirectory() as folder:
            for line, is_met in compare(name, python, Path(folder), options.rounds):
                print("met   " if is_met else "MISSED", line, flush=True)
                all_met &= is_met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
