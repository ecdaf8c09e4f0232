"""`dist_sync` under mpirun. A launch is costly, so on_ranks.py makes many checks in one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ON_RANKS = Path(__file__).with_name("on_ranks.py")
# Ranks talk through shared memory or loopback only. CI runs as root, on fewer cores than ranks.
MPIRUN = (
    "mpirun --allow-run-as-root --oversubscribe --bind-to none"
    " --mca pml ob1 --mca osc ^ucx --mca coll ^ucc --mca mpi_yield_when_idle 1"
    " --mca btl_tcp_if_include lo"
)


def launch(ranks, *arguments, transport="sm", cwd=None, **settings):
    options = [*MPIRUN.split(), "--mca", "btl", f"self,{transport}", "--timeout", "240"]
    return subprocess.run(
        [*options, "-n", str(ranks), sys.executable, *arguments],
        env=os.environ | {"MLARR_NUM_THREADS": "1"} | settings,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


@pytest.mark.parametrize(("ranks", "transport"), [(2, "tcp"), (4, "sm")])
def test_store(tmp_path, ranks, transport):
    job = launch(ranks, ON_RANKS, "checks", transport=transport, cwd=tmp_path)
    assert job.returncode == 0, job.stdout
    assert job.stdout.count(f"of {ranks} passed") == ranks


@pytest.mark.large
def test_message_of_over_two_to_the_31_elements():
    job = launch(2, ON_RANKS, "huge")
    assert job.returncode == 0, job.stdout


FAULTS = {
    "raises": "rank 1 ends the job: KeyError: 'a lost key'",
    "dies": "signal 9",
    "leaves": "rank 1 is at the end of its program",
    "hangs": "for other ranks (MLARR_DIST_TIMEOUT)",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_ends_the_job_with_its_cause(fault):
    job = launch(2, ON_RANKS, fault, MLARR_DIST_TIMEOUT="2" if fault == "hangs" else "200")
    assert job.returncode != 0 and FAULTS[fault] in job.stdout, job.stdout
    assert "returned" not in job.stdout and "time limit" not in job.stdout
