"""The kernel cache and the thread pool, across processes."""

import json
import multiprocessing
import os
import re
import shlex
import subprocess
import sys

import pytest

import mlarr
from mlarr import np
from mlarr._compile import driver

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


def start(cache, prelude="", **settings):
    env = os.environ | {"MLARR_CACHE_DIR": str(cache)} | settings
    command = [sys.executable, "-c", prelude + PROGRAM]
    return subprocess.Popen(command, env=env, stdout=subprocess.PIPE)


def finish(process):
    output = process.communicate()[0]
    assert process.returncode == 0
    return json.loads(output)


def test_warm_cache_loads_no_compiler_and_a_damaged_entry_is_replaced(tmp_path):
    cold = [finish(process) for process in [start(tmp_path) for _ in range(8)]]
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


def test_kill_in_the_middle_of_a_compile_leaves_a_usable_cache(tmp_path):
    prelude = """
import os, signal
from mlarr import _runtime
_runtime.count_compile = lambda left=[1, 1]: left.pop() if left else os.kill(os.getpid(), 9)
"""
    killed = start(tmp_path, prelude)
    killed.communicate()
    assert killed.returncode == -9
    after = finish(start(tmp_path))
    assert after["cache_hits"] == 2 and after["compiles"] > 0


def test_full_disk_only_costs_speed(tmp_path):
    """Files in memory count toward the limit too, so it holds only while the cache is written."""
    prelude = """
import resource
from mlarr import _runtime
def write(key, code, write=_runtime.write_cached_kernel, files=resource.RLIMIT_FSIZE):
    before = resource.getrlimit(files)
    resource.setrlimit(files, (100, before[1]))
    write(key, code)
    resource.setrlimit(files, before)
_runtime.write_cached_kernel = write
"""
    assert finish(start(tmp_path, prelude))["compiles"] > 0
    assert list(tmp_path.iterdir()) == []


def test_cache_of_another_cpu_or_build_or_open_to_others_is_not_used(tmp_path):
    assert finish(start(tmp_path))["compiles"] > 0
    assert finish(start(tmp_path, MLARR_CPU="x86-64-v2"))["cache_hits"] == 0
    other_build = "from mlarr._compile import toolchain; toolchain.build_id = lambda: 'other'"
    assert finish(start(tmp_path, other_build))["cache_hits"] == 0
    assert finish(start(tmp_path))["compiles"] == 0
    tmp_path.chmod(0o777)
    assert finish(start(tmp_path))["cache_hits"] == 0


def test_compiler_failure_names_a_command_that_reproduces_it(tmp_path, monkeypatch):
    # The later stages refuse the composite ops that this one should have taken apart.
    monkeypatch.setitem(driver.PIPELINES, "primitives", "mlarr-check-primitives")
    monkeypatch.setenv("MLARR_CACHE_DIR", str(tmp_path))
    function = mlarr.jit(lambda x: mlarr.npx.softmax(x) + 17)
    with pytest.raises(mlarr.error.InternalError, match="softmax") as caught:
        function(np.ones(3))
    command = shlex.split(re.search("mlarr-opt .*", str(caught.value))[0])
    done = subprocess.run(command, capture_output=True, text=True)
    os.remove(command[-1])
    assert done.returncode == 1 and "softmax" in done.stderr
    monkeypatch.undo()
    assert function(np.ones(1)).item() == 18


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
