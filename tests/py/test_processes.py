"""The kernel cache and the thread pool, across processes."""

import json
import multiprocessing
import os
import subprocess
import sys

import pytest

from mlarr import np

PROGRAM = """
import json, sys
import mlarr
from mlarr import autograd, np

x = np.array([1.0, 2.0])
x.attach_grad()
with autograd.record():
    y = mlarr.jit(lambda x: x * x)(x) + x
y.backward()
assert x.grad.tolist() == [3, 5]
print(json.dumps(mlarr.profiler.counters() | {"mlir": "mlir" in sys.modules}))
"""


def start(cache):
    env = os.environ | {"MLARR_CACHE_DIR": str(cache)}
    return subprocess.Popen([sys.executable, "-c", PROGRAM], env=env, stdout=subprocess.PIPE)


def finish(process):
    output = process.communicate()[0]
    assert process.returncode == 0
    return json.loads(output)


def test_warm_cache_loads_no_compiler_and_a_damaged_entry_is_replaced(tmp_path):
    cold = [finish(process) for process in [start(tmp_path), start(tmp_path)]]
    assert any(run["compiles"] and run["mlir"] for run in cold)
    warm = finish(start(tmp_path))
    assert (warm["compiles"], warm["mlir"]) == (0, False)

    entry = max((file for file in tmp_path.rglob("*") if file.is_file()), key=os.path.getsize)
    entry.write_bytes(entry.read_bytes()[:-100])
    assert finish(start(tmp_path))["compiles"] == 1
    assert finish(start(tmp_path)) == warm


@pytest.mark.parametrize("cache", ["/proc/no-such-folder", "/dev/null"])
def test_unusable_cache_only_costs_speed(cache):
    assert finish(start(cache))["compiles"] > 0


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_child_computes_and_compiles():
    square = np.ones((300, 300))
    assert (square @ square).max() == 300
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def work():
        sender.send(((square @ square).astype("uint16") // 7).max().item())

    child = context.Process(target=work)
    child.start()
    try:
        assert receiver.poll(60)
        assert receiver.recv() == 42
    finally:
        child.kill()
        child.join()


def test_import_leaves_the_compiler_and_the_rarer_modules_for_later():
    program = """
import sys, mlarr
assert not {"mlir", "mlarr.gluon", "mlarr.numpy_extension", "tempfile"} & set(sys.modules)
from mlarr.npx import relu
from mlarr.np import sum
assert relu is mlarr.npx.relu is mlarr.numpy_extension.relu and sum is mlarr.numpy.sum
assert mlarr.init.One and mlarr.nd.zeros and "gluon" in dir(mlarr)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
