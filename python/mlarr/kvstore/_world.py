"""The processes of an MPI job, and how they stay in step.

Before ranks exchange arrays they `agree` on the call. So a mistake on one rank is an error on all,
and nobody waits for a message that will not come. A failure that cannot be shared ends the job.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import hashlib
import itertools
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy

from mlarr import error

# Open MPI's, MPICH's and Slurm's count of the processes that they started.
_LAUNCHER_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
_EXIT = "the end of its program"


@functools.cache
def world() -> World:
    """All stores of a process share one."""
    return World(_import_mpi(), _read_timeout())


def _import_mpi() -> Any:
    started = next((int(os.environ[name]) for name in _LAUNCHER_SIZES if name in os.environ), 1)
    if started == 1 and os.environ.get("DMLC_NUM_WORKER", "1") != "1":
        raise error.NotImplementedError(
            "create: this process was started by MXNet's launch.py; start the job with mpirun"
        )
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as cause:
        raise error.NotImplementedError(
            "create: a distributed store needs `pip install 'mlarr[dist]'` and an MPI library,"
            f" such as Open MPI ({cause})"
        ) from None
    if started > 1 and MPI.COMM_WORLD.size == 1:
        raise error.MXNetError(
            f"create: {started} processes were started, but MPI sees only this one;"
            " the launcher and the library that mpi4py loaded must be of the same MPI"
        )
    return MPI


def _read_timeout() -> float:
    text = os.environ.get("MLARR_DIST_TIMEOUT", "1800")
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise error.ValueError(f"create: MLARR_DIST_TIMEOUT must be a number of seconds, got {text!r}")


class World:
    def __init__(self, mpi: Any, timeout: float) -> None:
        self.mpi = mpi
        # A communicator of our own, so that the program may use MPI too.
        self.comm = mpi.COMM_WORLD.Dup()
        self.rank: int = self.comm.rank
        self.size: int = self.comm.size
        self.agreements = 0
        # Answers other ranks while this one waits to agree, and says whether it is still sending.
        self.serve: Callable[[], bool] = lambda: False
        self._timeout = timeout
        self._process = os.getpid()
        if self.size > 1:
            sys.excepthook = functools.partial(self._on_uncaught, sys.excepthook)
            atexit.register(self._leave)

    def agree(self, op: str, terms: list[str], failure: Exception | None = None) -> None:
        """Raise on every rank, unless all are in `op` with equal terms and without a failure."""
        claim = (op, terms, failure and (str(failure) or type(failure).__name__))
        claims = self._differing(claim)
        if failure is not None:
            raise failure
        if claims:
            raise error.ValueError(f"{op}: {_explain(claims)}")

    def _differing(self, claim: tuple[Any, ...]) -> list[Any]:
        """Every rank's claim, or nothing if they are equal, which takes only a small message."""
        digest = int.from_bytes(hashlib.blake2b(repr(claim).encode(), digest_size=7).digest())
        mine, extremes = numpy.array([digest, -digest]), numpy.empty(2, "int64")
        with self.committed():
            request = self.comm.Iallreduce(mine, extremes, self.mpi.MAX)
            self.wait([request], claim[0], self.serve, may_sleep=True)
            self.agreements += 1
            return [] if extremes[0] == -extremes[1] else self.comm.allgather(claim)

    def wait(
        self,
        requests: list[Any],
        op: str,
        serve: Callable[[], bool] = lambda: False,
        may_sleep: bool = False,
    ) -> None:
        """Poll, since MPI's own wait has no time limit and may hold a core that a peer needs."""
        start = time.monotonic()
        while True:
            is_done = self.mpi.Request.Testall(requests)
            is_sending = serve()
            if is_done and not is_sending:
                return
            waited = time.monotonic() - start
            # A rank that has finished waits for as long as the others work.
            if waited > self._timeout and op != _EXIT:
                self._abort(f"{op} waited {waited:.0f} s for other ranks (MLARR_DIST_TIMEOUT)")
            if may_sleep and not is_sending and waited > 0.005:
                time.sleep(min(waited / 100, 0.002))
            else:
                os.sched_yield()

    @contextlib.contextmanager
    def committed(self) -> Iterator[None]:
        """Encloses messages that peers count on. They could never finish after an exception."""
        if os.getpid() != self._process:
            raise error.MXNetError("a forked process cannot use a distributed store")
        try:
            yield
        except BaseException as cause:
            if self.size == 1:
                raise
            traceback.print_exc()
            self._abort(f"{cause!r} during an exchange")

    def _on_uncaught(self, report: Callable[..., None], *exception: Any) -> None:
        try:
            report(*exception)
        finally:
            if self._is_running():
                self._abort(traceback.format_exception_only(exception[1])[-1].strip())

    def _leave(self) -> None:
        """Other ranks may still pull this one's rows. If they push, they get an error."""
        while self._is_running() and self._differing((_EXIT, [], None)):
            pass

    def _is_running(self) -> bool:
        return os.getpid() == self._process and not self.mpi.Is_finalized()

    def _abort(self, cause: str) -> NoReturn:
        with contextlib.suppress(OSError, ValueError):
            print(f"mlarr: rank {self.rank} ends the job: {cause}", file=sys.stderr, flush=True)
            sys.stdout.flush()
        self.mpi.COMM_WORLD.Abort(1)
        os._exit(1)


def _explain(claims: list[Any]) -> str:
    first_op, first_terms, _ = claims[0]
    for rank, (_, _, failure) in enumerate(claims):
        if failure:
            return f"rank {rank} failed: {failure}"
    for rank, (op, terms, _) in enumerate(claims):
        if op != first_op:
            return f"rank 0 is at {first_op}, but rank {rank} is at {op}"
        for first, term in itertools.zip_longest(first_terms, terms, fillvalue="no more keys"):
            if first != term:
                return f"rank 0 has {first}, but rank {rank} has {term}"
    raise error.InternalError(f"the claims {claims} are equal")
