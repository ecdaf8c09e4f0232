"""Runs a workload on several engines in turn, after checking that their results agree."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy
import peers
import roofline
from results import Row
from workloads import WORKLOADS

ENGINES = ("mlarr", "torch", "torch_compile", "jax", "numpy", "scipy", "mxnet")
GPU_ENGINES = ("mlarr", "torch", "torch_compile")
# After one round, a peer that takes this many times as long as another is not timed again.
HOPELESS = 2


class EngineError(Exception):
    pass


@dataclass(frozen=True)
class Settings:
    engines: tuple[str, ...]
    rounds: int
    device: str
    peers_python: Path | None
    mxnet_python: Path | None

    def python(self, engine: str) -> Path:
        if engine == "mlarr":
            return Path(sys.executable)
        if engine == "mxnet":
            return self.mxnet_python or peers.peers_python(peers.MXNET_PACKAGES)
        return self.peers_python or peers.peers_python()


def compile_caches(folder: Path) -> dict[str, str]:
    return {
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
        "JAX_COMPILATION_CACHE_DIR": str(folder / "jax"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }


class Worker:
    def __init__(self, engine: str, settings: Settings, variables: dict[str, str]) -> None:
        # These two make OpenBLAS use slower kernels than it would choose.
        unset = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
        environment = {name: value for name, value in os.environ.items() if name not in unset}
        # MXNet would take every second core for a hyperthread.
        environment["OMP_NUM_THREADS"] = str(len(os.sched_getaffinity(0)))
        if engine.startswith("torch"):
            # Two spinning threads that wake on one core would wait for each other.
            environment["OMP_PROC_BIND"] = "true"
        program = Path(__file__).with_name("worker.py")
        self._engine = engine
        self._process = subprocess.Popen(
            [settings.python(engine), program, engine, settings.device],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=environment | variables,
        )

    def is_running(self) -> bool:
        return self._process.poll() is None

    def ask(self, *request: str) -> dict[str, Any]:
        print(json.dumps(request), file=self._process.stdin, flush=True)
        line = self._process.stdout and self._process.stdout.readline()
        if not line:
            raise EngineError(f"{self._engine} ended with status {self._process.wait()}")
        answer = json.loads(line)
        if "error" in answer:
            print(answer["error"], file=sys.stderr)
            raise EngineError(f"{self._engine} failed: {answer['error'].splitlines()[-1]}")
        return answer

    def close(self) -> None:
        self._process.communicate()


def differences(expected_file: Path, actual_file: Path) -> Iterator[float]:
    """For each result in each layout, its largest error as a share of the largest value."""
    with numpy.load(expected_file) as expected, numpy.load(actual_file) as actual:
        by_index = {key.partition(":")[2]: expected[key] for key in expected}
        if {key.partition(":")[2] for key in actual} != set(by_index):
            yield numpy.inf
            return
        for key, value in actual.items():
            reference = by_index[key.partition(":")[2]]
            if value.shape != reference.shape:
                yield numpy.inf
            elif reference.dtype.kind == "f":
                yield float(abs(value - reference).max() / abs(reference).max())
            else:
                yield 0 if (value == reference).all() else numpy.inf


class Comparer:
    """Keeps one process for each engine."""

    def __init__(self, settings: Settings, stack: contextlib.ExitStack) -> None:
        self._settings, self._stack = settings, stack
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._workers: dict[str, Worker] = {}

    def _worker(self, engine: str) -> Worker:
        if engine not in self._workers or not self._workers[engine].is_running():
            worker = Worker(engine, self._settings, compile_caches(peers.cache_folder()))
            self._workers[engine] = self._stack.enter_context(contextlib.closing(worker))
        return self._workers[engine]

    def compare(self, name: str) -> Row:
        workload = WORKLOADS[name]
        is_cpu = self._settings.device == "cpu"
        row = Row(name, workload.title, workload.target, workload.peak_share if is_cpu else 0)
        rivals = workload.rivals if is_cpu else dict.fromkeys(("torch", *workload.rivals))
        prepared = self._prepare(
            row, [e for e in ("mlarr", *rivals) if e in self._settings.engines]
        )
        try:
            self._time(row, list(prepared))
        except EngineError as error:
            row.faults.append(str(error))
        if is_cpu and "mlarr" in row.seconds and workload.mode not in ("call", "recorded", "train"):
            facts = prepared["mlarr"]
            least = roofline.least_seconds(workload.flops, facts["bytes"], facts["dtype"])
            row.roofline_share = least / row.seconds["mlarr"]
        return row

    def _prepare(self, row: Row, engines: list[str]) -> dict[str, dict[str, Any]]:
        prepared: dict[str, dict[str, Any]] = {}
        for engine in engines:
            file = self._folder / f"{engine}.npz"
            try:
                prepared[engine] = self._worker(engine).ask("prepare", row.name, str(file))
            except EngineError as error:
                row.faults.append(str(error))
                continue
            row.versions[engine] = prepared[engine]["version"]
            first = next(iter(prepared))
            difference = numpy.max([*differences(self._folder / f"{first}.npz", file)])
            if not difference <= WORKLOADS[row.name].tolerance:
                row.faults.append(f"{first} and {engine} differ by {difference:.1e}")
        return prepared

    def _time(self, row: Row, engines: list[str]) -> None:
        """In turns, so that a change in the machine's load falls on all alike."""
        rounds = row.rounds = {engine: [] for engine in engines}
        for _ in range(self._settings.rounds):
            for engine in engines:
                answer = self._workers[engine].ask("time_round")
                rounds[engine].append(answer["seconds"])
                row.seconds[engine] = statistics.median(rounds[engine])
                row.layouts[engine] = answer["layout"]
            if row.rival:
                limit = HOPELESS * row.seconds[row.rival]
                engines = [e for e in engines if e == "mlarr" or min(rounds[e]) < limit]
