"""Loads a model in a new process, times it, and prints the figures as JSON.

usage: artifact_worker.py ENGINE FOLDER BATCH SECONDS
"""

import importlib
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy


def with_mlarr(library: Any, folder: Path) -> Callable[..., Any]:
    return library.load(folder / "pretrained.mlarr")


def with_onnxruntime(library: Any, folder: Path) -> Callable[..., Any]:
    options = library.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = library.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])

    def run(images: Any = None, tokens: Any = None, mask: Any = None) -> Any:
        if images is not None:
            return session.run(None, {"images": images})[0]
        inputs = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": tokens * 0}
        total = (mask[:, None].astype("float32") @ session.run(None, inputs)[0])[:, 0]
        return total / numpy.linalg.norm(total, axis=1, keepdims=True)

    return run


def peak_bytes() -> int:
    """Not getrusage's figure, which starts at that of the parent."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def main(engine: str, folder: Path, batch: str, seconds: float) -> None:
    inputs = dict(numpy.load(folder / f"inputs-{batch}.npz"))
    load = {"mlarr_runtime": with_mlarr, "onnxruntime": with_onnxruntime}[engine]
    start = time.perf_counter()
    library = importlib.import_module(engine)
    imported = time.perf_counter()
    model = load(library, folder)
    loaded = time.perf_counter()
    answer = model(**inputs)
    answered = time.perf_counter()

    times: list[float] = []
    while len(times) < 3 or time.perf_counter() < answered + seconds:
        before = time.perf_counter()
        model(**inputs)
        times.append(time.perf_counter() - before)
    expected = numpy.load(folder / f"expected-{batch}.npy")
    figures = {
        "import": imported - start,
        "load": loaded - imported,
        "first": answered - imported,
        "steady": statistics.median(times),
        "peak": peak_bytes(),
        "error": float(abs(answer - expected).max() / abs(expected).max()),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3], float(sys.argv[4]))
