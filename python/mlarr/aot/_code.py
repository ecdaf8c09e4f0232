"""Machine code for programs at the stage "primitives", on several cores where that pays.

Run as a module, this is a worker: it compiles standard input for the target that it is given.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from mlarr import _runtime, error
from mlarr._compile import cache
from mlarr._compile.targets import resolve_target

type Progress = Callable[[str], None]

# A worker takes as long to start as this many ops take to compile.
_LINES_WORTH_A_WORKER = 200


def choose_targets(targets: Sequence[str] | str, op: str) -> list[str]:
    listed = (
        targets if isinstance(targets, Iterable) and not isinstance(targets, str) else [targets]
    )
    chosen = sorted({resolve_target(target, op) for target in listed})
    if not chosen:
        raise error.ValueError(f"{op}: needs at least one target")
    return chosen


def as_progress(progress: Progress | None, op: str) -> Progress:
    if progress is not None and not callable(progress):
        raise error.TypeError(f"{op}: progress must be a function, such as print, got {progress!r}")
    return progress or (lambda line: None)


def has_cpu_loops(text: str) -> bool:
    """Whether a program has had sparse ops. Nothing else touches memory at this stage."""
    return "memref<" in text


def compile_for(text: str, targets: Sequence[str], progress: Progress) -> dict[str, bytes]:
    """A shared object for each target."""
    keys = {target: cache.key_for(f"{target} primitives {text}") for target in targets}
    code = {target: _runtime.read_cached_kernel(keys[target]) or b"" for target in targets}
    missing = [target for target in targets if not code[target]]
    if missing:
        progress(f"compiling for {', '.join(missing)}")
    # MLIR's passes hold the GIL, so other cores need processes of their own.
    cores = len(os.sched_getaffinity(0))
    is_shared = cores > 1 and text.count("\n") >= _LINES_WORTH_A_WORKER
    with _Workers(text, cores) as workers:
        started = {target: workers.start(target) for target in missing[1:] if is_shared}
        for target in missing:
            # What a worker fails at is done here, where a failure is a proper error.
            code[target] = (target in started and started[target]()) or _compile(text, target)
            _runtime.write_cached_kernel(keys[target], code[target])
            progress(f"compiled for {target}")
    return code


def _compile(text: str, target: str) -> bytes:
    from mlarr._compile import driver

    return driver.compile_module(lambda: driver.parse_module(text), target, done="primitives")


class _Workers:
    """Processes that end with the `with` block, also when it is interrupted."""

    def __init__(self, text: str, count: int) -> None:
        self._text = text.encode()
        self._threads = ThreadPoolExecutor(count)
        self._processes: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> "_Workers":
        return self

    def __exit__(self, *exception: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            process.kill()

    def start(self, target: str) -> Callable[[], bytes]:
        """A function that waits for the code, which is empty after a failure."""
        return self._threads.submit(self._run, target).result

    def _run(self, target: str) -> bytes:
        command = [sys.executable or "", "-P", "-m", __name__, target]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment
            )
        except OSError:
            return b""
        self._processes.append(process)
        code = process.communicate(self._text)[0]
        return code if process.returncode == 0 and code.startswith(b"\x7fELF") else b""


if __name__ == "__main__":
    sys.stdout.buffer.write(_compile(sys.stdin.buffer.read().decode(), sys.argv[1]))
