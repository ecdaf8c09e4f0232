"""Train a CNN on two single-threaded ranks, beside one rank and PyTorch's DDP on Gloo.

Each rank has a batch of its own. The exit status is 1 if a figure misses its target.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from peers import peers_python

WORKER = Path(__file__).with_name("distributed_worker.py")
SCALING_TARGET, PEER_TARGET = 1.7, 1.0
# Gloo has only TCP, so MPI gets no shared memory either.
MPIRUN = (
    "mpirun --allow-run-as-root --oversubscribe --bind-to none"
    " --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo"
)


def measure(engine: str, ranks: int, python: Path | str, steps: int) -> tuple[float, float]:
    """Images a second over all ranks, and rank 0's loss after the first steps."""
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [*MPIRUN.split(), "-n", str(ranks), python, WORKER, engine, str(steps), folder],
            env=os.environ | {"MLARR_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        )
    if done.returncode:
        sys.exit(f"{engine} on {ranks} ranks failed")
    rate, loss = map(float, done.stdout.split())
    return rate, loss


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=30, help="timed steps in a round")
    parser.add_argument("--peers-python", type=Path, help="a Python that has torch")
    options = parser.parse_args()
    if options.rounds < 1 or options.steps < 1:
        parser.error("--rounds and --steps must be positive")

    pythons = {"mlarr": sys.executable, "torch": options.peers_python or peers_python()}
    jobs = [(engine, ranks) for ranks in (1, 2) for engine in pythons]
    rates: dict[tuple[str, int], list[float]] = {job: [] for job in jobs}
    # In turns, so that a change in the machine's load falls on all alike.
    for _ in range(options.rounds):
        losses: dict[int, float] = {}
        for engine, ranks in jobs:
            rate, loss = measure(engine, ranks, pythons[engine], options.steps)
            rates[engine, ranks].append(rate)
            if not abs(loss - losses.setdefault(ranks, loss)) <= 1e-4 * loss:
                sys.exit(
                    f"on {ranks} ranks, mlarr's loss is {losses[ranks]}, but {engine}'s {loss}"
                )

    median = {job: statistics.median(each) for job, each in rates.items()}
    for (engine, ranks), rate in median.items():
        print(f"       {engine} on {ranks}: {rate:.0f} images/s")
    figures = [
        ("one rank", median["mlarr", 2] / median["mlarr", 1], SCALING_TARGET),
        ("PyTorch DDP on two", median["mlarr", 2] / median["torch", 2], PEER_TARGET),
    ]
    for rival, ratio, target in figures:
        verdict = "met   " if ratio >= target else "MISSED"
        print(f"{verdict} two ranks: {ratio:.2f}× {rival} (target {target}×)")
    return 0 if all(ratio >= target for _, ratio, target in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
