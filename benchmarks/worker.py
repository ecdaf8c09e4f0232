"""Runs workloads on one engine, in a process of its own: worker.py ENGINE DEVICE.

Each line of its input is a method of `Session` with its arguments, as a JSON list. The answer is
a line of JSON.
"""

import gc
import importlib
import json
import os
import sys
import time
import timeit
import traceback
from typing import Any

import numpy
from engines import Work
from matrices import Host
from workloads import WORKLOADS, Workload

SECONDS_PER_SAMPLE = 0.01
SECONDS_PER_ROUND = 0.1


def wait_until_idle() -> None:
    """Threads that spin for more work would take time from the next engine."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            return


class Session:
    def __init__(self, engine: str, device: str) -> None:
        self._engine, self._device = engine, device
        self._works: dict[str, Work] = {}
        self._runs_per_sample = 1

    def prepare(self, name: str, result_file: str) -> dict[str, Any]:
        """Runs the work in each layout, and saves the results."""
        workload = WORKLOADS[name]
        package = "engines.sparse" if workload.mode == "sparse" else "engines"
        engine = importlib.import_module(f"{package}.with_{self._engine}")
        self._works, self._runs_per_sample = {}, 1
        gc.collect()
        inputs = workload.inputs()
        results: dict[str, Any] = {}
        for layout in engine.LAYOUTS if workload.has_images else ("",):
            work = self._works[layout] = self._work(engine, workload, inputs, layout)
            start = time.perf_counter()
            result = work()
            first_seconds = time.perf_counter() - start
            # A training step's third loss depends on its updates and their momentum.
            for _ in range(2 if workload.mode == "train" else 0):
                result = work()
            if workload.mode == "sparse":
                arrays = [numpy.asarray(engine.comparable(result))]
            else:
                arrays = engine.comparable(result, layout)
            results |= {f"{layout}:{index}": each for index, each in enumerate(arrays)}
        numpy.savez(result_file, **results)
        return {
            "version": engine.VERSION,
            "first_seconds": first_seconds,
            "bytes": sum(each.nbytes for each in (*inputs, *arrays)),
            "dtype": str(inputs[0].dtype),
        }

    def _work(self, engine: Any, workload: Workload, inputs: list[Host], layout: str) -> Work:
        if workload.mode == "sparse":
            return getattr(engine, workload.function)(*inputs)
        return engine.prepare(workload, inputs, layout or "NCHW", self._device)

    def time_round(self) -> dict[str, Any]:
        """The first round keeps only the fastest layout."""
        seconds = {layout: self._best_seconds(work) for layout, work in self._works.items()}
        layout = min(seconds, key=seconds.__getitem__)
        self._works = {layout: self._works[layout]}
        return {"seconds": seconds[layout], "layout": layout}

    def _best_seconds(self, work: Work) -> float:
        """Whatever else the machine does can only add time."""
        timer = timeit.Timer(work)
        samples: list[float] = []
        spent = 0.0
        while spent < SECONDS_PER_ROUND:
            seconds = timer.timeit(self._runs_per_sample)
            samples.append(seconds / self._runs_per_sample)
            spent += seconds
            if seconds < SECONDS_PER_SAMPLE:
                self._runs_per_sample = int(1.5 * SECONDS_PER_SAMPLE / samples[-1]) + 1
        return min(samples)


def main(engine: str, device: str) -> None:
    # What a library prints must not pass for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    session = Session(engine, device)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        try:
            answer = getattr(session, method)(*arguments)
        except Exception:
            answer = {"error": traceback.format_exc()}
        wait_until_idle()
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
