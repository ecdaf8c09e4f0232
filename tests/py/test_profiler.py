import json
import os
import subprocess
import sys
import threading

import numpy
import pytest

import mlarr
from mlarr import autograd, np, npx, profiler
from mlarr.gluon import nn


def source(offset=0):
    """The caller's place, as a profile names it."""
    return f"{__file__}:{sys._getframe(1).f_lineno + offset}"


def trace_events(path):
    return [each for each in json.loads(path.read_text())["traceEvents"] if each["ph"] != "M"]


@pytest.fixture
def trace_path(tmp_path):
    """The file of MXNet's profiler, which starts and ends clean."""
    path = tmp_path / "profile.json"
    profiler.set_config(filename=path, aggregate_stats=True)
    profiler.dumps(reset=True)
    yield path
    profiler.dump()
    profiler.set_config()


def test_eager_ops_are_counted_at_their_lines():
    x = np.ones(8)
    with profiler.Profile() as profile:
        for _ in range(3):
            y, first = x + x, source()
        y, second = np.tanh(y), source()
    np.tanh(y)
    rows = {(row.name, row.source): row.calls for row in profile.rows()}
    assert rows == {("add", first): 3, ("tanh", second): 1}
    assert all(row.seconds > 0 for row in profile.rows())


def costly_then_cheap(a, b):
    product = a @ b
    return product, b.sum()


def test_the_steps_of_a_graph_have_their_own_lines_and_the_same_results():
    line = costly_then_cheap.__code__.co_firstlineno
    random = numpy.random.default_rng(0)
    a, b = (np.array(random.random(shape, "float32")) for shape in ((300, 200), (200, 150)))
    function = mlarr.jit(costly_then_cheap)
    expected = function(a, b)
    with profiler.Profile() as profile:
        actual = [function(a, b) for _ in range(2)][-1]
    for each, wanted in zip(actual, expected, strict=True):
        numpy.testing.assert_array_equal(each.asnumpy(), wanted.asnumpy())
    rows = {(row.name, row.source): row.calls for row in profile.rows()}
    assert rows == {("matmul", f"{__file__}:{line + 1}"): 2, ("sum", f"{__file__}:{line + 2}"): 2}


def test_equal_graphs_share_instrumented_code_but_not_lines():
    x = np.ones((30, 40))
    first, first_line = mlarr.jit(lambda x: np.exp(x).sum(axis=0)), source()
    second, second_line = mlarr.jit(lambda x: np.exp(x).sum(axis=0)), source()
    with profiler.Profile() as profile:
        first(x)
        compiles = profiler.counters()["compiles"]
        second(x)
    assert profiler.counters()["compiles"] == compiles
    assert {row.source for row in profile.rows("line")} == {first_line, second_line}


class Net(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.body = nn.HybridSequential()
        self.body.add(nn.Dense(200, in_units=150), nn.Dense(160, in_units=200))

    def forward(self, x):
        return self.body(x)


@pytest.mark.parametrize("hybridize", [False, True])
def test_layers_are_named_by_their_paths(hybridize):
    net, x = Net(), np.ones((40, 150))
    net.initialize()
    net.hybridize(hybridize)
    with profiler.Profile() as profile:
        with autograd.record():
            y = net(x)
        y.backward()
    products = [row for row in profile.rows() if "fully_connected" in row.name]
    for prefix in ("fully_connected", "backward of")[: 1 + hybridize]:
        layers = {row.layer for row in products if row.name.startswith(prefix)}
        assert layers == {"Net.body.0", "Net.body.1"}


def test_the_steps_in_a_loop_add_up(tmp_path):
    weight = np.ones((64, 64))

    def step(row, state):
        return row, np.tanh(state @ weight).sum(axis=0) + state

    function = mlarr.jit(lambda rows: npx.foreach(step, rows, np.ones((64, 64)))[1])
    rows = np.ones((5, 2))
    with profiler.Profile() as profile:
        function(rows)
    assert [row.calls for row in profile.rows() if "matmul" in row.name] == [5]

    profile.save_trace(tmp_path / "trace.json")
    events = trace_events(tmp_path / "trace.json")
    (graph,) = [each for each in events if each["cat"] == "graph"]
    end = graph["ts"]
    for each in (each for each in events if each["cat"] == "step"):
        assert each["ts"] >= end - 0.01
        end = each["ts"] + each["dur"]
    assert end == pytest.approx(graph["ts"] + graph["dur"], abs=0.01)


def test_a_table_groups_sorts_and_limits():
    x = np.ones(8)
    with profiler.Profile() as profile:
        with profiler.scope("outer"), profiler.scope("inner") as name:
            x + x
            x + x
        np.tanh(x)
    assert name == "outer:inner:"
    assert {row.layer: row.calls for row in profile.rows("layer")} == {name: 2, "": 1}
    assert {row.name: row.calls for row in profile.rows("op")} == {"add": 2, "tanh": 1}
    seconds = [row.seconds for row in profile.rows()]
    assert len(seconds) == 3 and seconds == sorted(seconds, reverse=True)
    _, row, footer = profile.table(limit=1).splitlines()
    assert profile.rows()[0].name in row and "2 more rows" in footer
    with pytest.raises(ValueError, match="by must be one of"):
        profile.table("file")


def test_profiles_nest_and_see_all_threads(tmp_path):
    x = np.ones(8)
    with profiler.Profile() as outer:
        with profiler.Profile() as inner:
            thread = threading.Thread(target=np.tanh, args=[x])
            thread.start()
            thread.join()
        x + x
    assert [row.name for row in inner.rows()] == ["tanh"]
    outer.save_trace(tmp_path / "trace.json")
    events = trace_events(tmp_path / "trace.json")
    threads = {each["name"]: each["tid"] for each in events if each["cat"] == "operator"}
    assert threads == {"tanh": thread.native_id, "add": threading.get_native_id()}


def test_a_kernels_error_passes_through():
    pick = mlarr.jit(lambda x, index: x[index])
    with profiler.Profile(), pytest.raises(IndexError):
        pick(np.ones(3), np.array([7], dtype="int64"))


def test_mxnets_profiler_runs_pauses_and_sums(trace_path):
    x = np.ones(8)
    profiler.set_state("run")
    x + x
    profiler.pause()
    np.tanh(x)
    profiler.resume()
    x + x
    profiler.set_state("stop")
    profiler.resume()
    np.tanh(x)
    operators = json.loads(profiler.dumps(format="json"))["Time"]["operator"]
    assert list(operators) == ["add"] and operators["add"]["Count"] == 2
    assert operators["add"]["Total"] == pytest.approx(2 * operators["add"]["Avg"])
    assert "add" in profiler.dumps(reset=True) and profiler.dumps() == ""
    events = trace_events(trace_path)
    assert [each["name"] for each in events if each["cat"] == "operator"] == ["add", "add"]
    assert any(each["name"] == "live bytes" for each in events)


def test_annotations_keep_their_text_and_each_dump_leaves_a_whole_trace(trace_path):
    name = 'a "name"\n]}\\'
    domain = profiler.Domain(name)
    profiler.start()
    with domain.new_task(name):
        counter = domain.new_counter("items", 5)
        counter -= 2
    profiler.dump(finished=False)
    assert len(trace_events(trace_path)) == 3
    domain.new_marker("here").mark("thread")
    profiler.dump()
    profiler.dump()
    first, second, task, marker = trace_events(trace_path)
    assert (first["args"], second["args"]) == ({"items": 5}, {"items": 3})
    assert (task["name"], task["cat"], task["ph"]) == (name, name, "X")
    assert task["ts"] <= first["ts"] <= task["ts"] + task["dur"] <= marker["ts"]
    assert (marker["ph"], marker["s"]) == ("i", "t")

    profiler.start()
    profiler.dump()
    assert trace_events(trace_path) == []


def test_the_config_chooses_what_is_recorded(trace_path):
    x, function = np.ones(8), mlarr.jit(lambda x: np.tanh(x))
    off = {"profile_imperative": False, "profile_memory": False, "profile_api": False}
    profiler.set_config(filename=trace_path, continuous_dump=False, **off)
    profiler.start()
    function(x + x)
    profiler.stop()
    assert not trace_path.exists() and profiler.dumps() == ""
    profiler.dump()
    assert {each["name"] for each in trace_events(trace_path)} == {"tanh"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: profiler.set_state("go"), "state must be one of"),
        (lambda: profiler.set_config(profile_process="server"), "profile_process must be"),
        (lambda: profiler.set_config(filename="/no/such/folder/a.json"), "cannot write"),
        (lambda: profiler.set_config(dump_period=0), "must be positive"),
        (lambda: profiler.dumps(sort_by="name"), "sort_by must be"),
        (lambda: profiler.Event("never").stop(), "has not started"),
        (lambda: profiler.Task("domain", "name"), "expected a Domain"),
    ],
)
def test_bad_calls_are_refused(call, message):
    with pytest.raises(mlarr.MXNetError, match=message):
        call()


def test_the_trace_is_written_at_exit_by_the_parent_alone(tmp_path):
    program = """
import os, sys
from mlarr import profiler
profiler.set_config(continuous_dump=False)
profiler.start()
domain = profiler.Domain("d")
domain.new_marker("parent").mark()
if os.fork() == 0:
    os.chdir("child")
    domain.new_marker("child").mark()
    sys.exit()
os.wait()
"""
    (tmp_path / "child").mkdir()
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert [each["name"] for each in trace_events(tmp_path / "profile.json")] == ["parent"]
    assert os.listdir(tmp_path / "child") == []
