"""The processes or threads that make a `DataLoader`'s batches during one pass."""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import multiprocessing.connection
import os
import random
import signal
import traceback
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy

import mlarr
from mlarr import _runtime, error, util
from mlarr._core import modes
from mlarr.gluon.data._mailbox import Mailbox

type Make = Callable[[Any], Any]

_STOP = -1
_SECONDS_TO_STOP = 5


def _timed_out(seconds: float | None) -> error.MXNetError:
    return error.MXNetError(
        f"DataLoader: a batch took more than {seconds} seconds; raise timeout, or find what hangs"
        " with num_workers=0"
    )


class Threads:
    def __init__(self, make: Make, count: int, depth: int, timeout: float | None) -> None:
        self._make = make
        self._is_np_array = util.is_np_array()
        self._timeout = timeout
        self._executor = concurrent.futures.ThreadPoolExecutor(min(count, depth), "DataLoader")

    def start(self, indices: Iterable[Any]) -> Callable[[], Any]:
        """Begin a batch. The result waits for it."""
        return functools.partial(self._finish, self._executor.submit(self._work, list(indices)))

    def _work(self, indices: list[Any]) -> Any:
        with util.np_array(self._is_np_array):
            return self._make(indices)

    def _finish(self, future: concurrent.futures.Future[Any]) -> Any:
        if not concurrent.futures.wait([future], self._timeout).done:
            raise _timed_out(self._timeout)
        return future.result()

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)


class Processes:
    """Batch `n` goes to worker `n % count`, and its indices and its result through a mailbox.

    The pipes carry only batch numbers, so nobody blocks on a write. At most `depth` batches are
    under way, and they are finished in order.
    """

    def __init__(self, make: Make, count: int, depth: int, timeout: float | None) -> None:
        self._make, self._count, self._depth, self._timeout = make, count, depth, timeout
        self._owner = os.getpid()
        self._seed = mlarr.random.next_key().tolist()
        self._mailboxes = [Mailbox() for _ in range(depth)]
        self._workers: list[tuple[Any, multiprocessing.connection.Connection]] = []
        self._started = self._finished = 0

    def start(self, indices: Iterable[Any]) -> Callable[[], Any]:
        """Begin a batch. The result waits for it."""
        number = self._started
        if len(self._workers) == number < self._count:
            self._fork()
        self._mailboxes[number % self._depth].put(list(indices))
        # A worker that has died is reported when its batch is due.
        with contextlib.suppress(ConnectionError):
            self._workers[number % self._count][1].send(number)
        self._started += 1
        return functools.partial(self._finish, number)

    def _fork(self) -> None:
        ours, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("fork")
        process = context.Process(target=self._serve, args=(theirs, ours), daemon=True)
        with theirs, warnings.catch_warnings():
            # Python warns of any thread; the runtime's pool and our locks are made for a fork.
            warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
            process.start()
        self._workers.append((process, ours))

    def _finish(self, number: int) -> Any:
        process, pipe = self._workers[number % self._count]
        if not multiprocessing.connection.wait([pipe, process.sentinel], self._timeout):
            raise _timed_out(self._timeout)
        try:
            has_answered = pipe.poll() and pipe.recv() == number
        except (EOFError, ConnectionError):
            has_answered = False
        if not has_answered:
            process.join(_SECONDS_TO_STOP)
            raise error.MXNetError(
                f"DataLoader: a worker {_fate(process.exitcode)} before it finished batch {number}"
            )
        self._finished += 1
        batch, failure = self._mailboxes[number % self._depth].get()
        if failure is not None:
            raise failure
        return batch

    def close(self) -> None:
        # Another loader's worker inherits this object, and may collect it.
        if os.getpid() != self._owner:
            return
        if self._finished == self._started:
            for _, pipe in self._workers:
                with contextlib.suppress(ConnectionError):
                    pipe.send(_STOP)
            for process, _ in self._workers:
                process.join(_SECONDS_TO_STOP)
        for process, pipe in self._workers:
            process.kill()
            process.join()
            pipe.close()
        for mailbox in self._mailboxes:
            mailbox.close()

    # In a worker.

    def _serve(self, pipe: Any, parents_end: Any) -> None:
        # With these closed, the pipe ends when the parent does.
        for end in (parents_end, *(end for _, end in self._workers)):
            end.close()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        _runtime.set_thread_count(1)
        with modes.Scope(recording=False), contextlib.suppress(EOFError, ConnectionError):
            for number in iter(pipe.recv, _STOP):
                self._answer(number, self._mailboxes[number % self._depth])
                pipe.send(number)

    def _answer(self, number: int, mailbox: Mailbox) -> None:
        # By batch and not by worker, so that the draws do not depend on how many there are.
        seeds = numpy.random.SeedSequence([*self._seed, number]).generate_state(3, "uint64")
        mlarr.random.seed(int(seeds[0]))
        random.seed(int(seeds[1]))
        numpy.random.seed(seeds[2:].view("uint32"))
        try:
            mailbox.put((self._make(mailbox.get()), None))
        except Exception as failure:
            report = f"in a DataLoader's worker, at batch {number}:\n{traceback.format_exc()}"
            failure.add_note(report)
            try:
                mailbox.put((None, failure))
                mailbox.get()
            except Exception:
                # Not every exception can be pickled, and some only one way.
                mailbox.put((None, error.MXNetError(report)))


def _fate(exit_code: int | None) -> str:
    if exit_code is None or exit_code >= 0:
        return f"ended with status {exit_code}"
    hint = " (perhaps for lack of memory)" if -exit_code == signal.SIGKILL else ""
    return f"died of signal {-exit_code}, {signal.strsignal(-exit_code)}{hint},"
