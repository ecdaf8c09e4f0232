"""`dist_sync` under mpirun. A launch is costly, so on_ranks.py makes many checks in one."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from mlarr import npx

ON_RANKS = Path(__file__).with_name("on_ranks.py")
RECOMMENDER = Path(__file__).parents[3] / "examples" / "distributed_recommender.py"
# Ranks talk through shared memory or loopback only. CI runs as root, on fewer cores than ranks.
MPIRUN = (
    "mpirun --allow-run-as-root --oversubscribe --bind-to none"
    " --mca pml ob1 --mca osc ^ucx --mca coll ^ucc --mca mpi_yield_when_idle 1"
    " --mca btl_tcp_if_include lo"
)


def start(ranks, *arguments, transport="sm", cwd=None, **settings):
    options = [*MPIRUN.split(), "--mca", "btl", f"self,{transport}", "--timeout", "240"]
    return subprocess.Popen(
        [*options, "-n", str(ranks), sys.executable, *arguments],
        env=os.environ | {"MLARR_NUM_THREADS": "1"} | settings,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def launch(*arguments, **options):
    job = start(*arguments, **options)
    output, _ = job.communicate()
    return subprocess.CompletedProcess(job.args, job.returncode, output)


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


def test_recommender_resumes_after_a_kill_with_other_ranks(tmp_path):
    def arguments(name, steps):
        return [
            RECOMMENDER,
            "--checkpoints",
            tmp_path / name,
            "--every",
            "2",
            "--steps",
            str(steps),
        ]

    with start(2, *arguments("broken", 10**6)) as job:
        try:
            assert any("step 2: saved" in line for line in job.stdout)
            ranks = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
            os.kill(int(ranks[0]), signal.SIGKILL)
            assert job.wait(60) != 0
        finally:
            job.terminate()
    saved = int(max((tmp_path / "broken").glob("step-*")).name.removeprefix("step-"))
    resumed = launch(3, *arguments("broken", saved + 3))
    assert resumed.returncode == 0 and f"3 ranks start after step {saved}\n" in resumed.stdout
    assert launch(1, *arguments("whole", saved + 3)).returncode == 0
    got, expected = (
        npx.load(tmp_path / name / f"step-{saved + 3:09}" / "model.params")
        for name in ("broken", "whole")
    )
    assert len(expected) == 3
    for name, weight in expected.items():
        assert_allclose(got[name].asnumpy(), weight.asnumpy(), atol=1e-5)
