"""`python -m mlarr.compat`. It changes the whole process, so every test starts one."""

import pathlib
import re
import subprocess
import sys
import textwrap

import pytest

from mlarr.compat import _dialect

PROGRAMS = pathlib.Path(__file__).with_name("programs")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, source in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(source))

    return write


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120)
    return done.returncode, done.stdout, done.stderr


def served(*arguments):
    return python("-m", "mlarr.compat", *arguments)


INTROSPECTION = """
    import atexit, sys
    atexit.register(lambda: print(vars(sys.modules["__main__"]) is globals()))
    print(__name__, __file__, __package__, sys.argv, sys.path[0], sorted(globals()))
    def fail():
        raise KeyError("lost")
    fail()
"""


@pytest.mark.parametrize(
    ("source", "arguments"),
    [
        (INTROSPECTION, ["app/__main__.py", "-m", "--api", "a b"]),
        (INTROSPECTION, ["-m", "app", "x"]),
        (INTROSPECTION, ["app"]),
        ("raise SystemExit(7)", ["app/__main__.py"]),
        ("raise KeyboardInterrupt", ["app/__main__.py"]),
        ("print 'old'", ["app/__main__.py"]),
        ("", ["-m", "absent"]),
    ],
)
def test_runs_as_python_does(folder, source, arguments):
    folder({"app/__init__.py": "", "app/__main__.py": source})
    assert served(*arguments) == python(*arguments)


def test_bad_command_line(folder):
    status, _, message = served("absent.py")
    assert status == 2 and "can't open file" in message and "absent.py" in message
    status, _, message = served("--api", "3", "x.py")
    assert status == 2 and "usage" in message


def test_mxnet_is_mlarr(folder):
    source = """
        import importlib.metadata, pickle, numpy, pytest
        import mxnet, mlarr, mxnet.gluon.nn, mxnet.ndarray.sparse as sparse
        from mxnet.gluon.nn.basic_layers import Dense
        from mxnet.nd import random

        assert mxnet is mlarr and sparse is mlarr.nd.sparse and random is mlarr.nd.random
        assert Dense is mlarr.gluon.nn.Dense and mxnet.gluon.nn.__name__ == "mlarr.gluon.nn"
        assert pickle.loads(b"cmxnet.base\\nMXNetError\\n.") is mlarr.MXNetError
        assert mxnet.__version__ == importlib.metadata.version("mxnet") == "1.9.1"
        assert not mxnet.is_np_array() and not mxnet.is_np_shape()
        assert numpy.float is float
        assert b"mxnet.context" in pickle.dumps(mxnet.cpu(1))
        assert pickle.loads(pickle.dumps(mxnet.cpu(1))) == mxnet.cpu(1)
        descent = mxnet.optimizer.create("sgd")
        assert (descent.learning_rate, descent.lazy_update) == (0.01, True)
        assert (mxnet.optimizer.NAG().momentum, mxnet.optimizer.AdaGrad().epsilon) == (0, 1e-7)
        from mxnet.contrib.ndarray import box_iou
        from mxnet.gluon.block import _flatten, _regroup
        nested = [mxnet.nd.ones(1), [None, mxnet.sym.var("x")]]
        leaves, layout = _flatten(nested, "input")
        assert layout == [0, [-1, 0]] and _regroup(leaves, layout)[1][1] is nested[1][1]
        with pytest.raises(ModuleNotFoundError, match="mlarr.* does not have mxnet.gluon.absent$"):
            import mxnet.gluon.absent.inner
        with pytest.raises(ModuleNotFoundError, match="does not have mxnet.base.absent$"):
            import mxnet.base.absent
        assert mxnet.gluon.nn.SymbolBlock is mxnet.gluon.SymbolBlock
        layer = mxnet.sym.relu(mxnet.sym.var("x"), attr={"__init__": mxnet.init.One()})
        assert layer.attr("__init__") == mxnet.init.One().dumps()
        assert len(mxnet.test_utils.list_gpus()) == mxnet.context.num_gpus()
        with pytest.raises(AttributeError, match="mlarr.* does not have mxnet.io.Absent$"):
            mxnet.io.Absent
        with pytest.raises(ImportError, match="'absent' from 'mlarr'"):
            from mxnet import absent
    """
    folder({"main.py": source})
    assert served("main.py") == (0, "", "")


def test_workers_and_libraries_are_served_alike(folder):
    library = """
        import mxnet
        def describe():
            return mxnet.__name__, mxnet.__version__, mxnet.is_np_array()
    """
    main = """
        import multiprocessing, subprocess, sys, library
        if __name__ == "__main__":
            for method in ("fork", "spawn", "forkserver"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.apply(library.describe), flush=True)
            subprocess.run([sys.executable, "-c", "import library; print(library.describe())"])
    """
    folder({"library.py": library, "main.py": main})
    assert served("--api", "2", "main.py") == (0, "('mlarr', '2.0.0', True)\n" * 4, "")


def test_install(folder):
    source = """
        import sys, types, pytest, mlarr.compat
        sys.modules["mxnet"] = types.ModuleType("mxnet")
        with pytest.raises(mlarr.MXNetError, match="another mxnet"):
            mlarr.compat.install()
        del sys.modules["mxnet"]
        mlarr.compat.install()
        from mxnet import npx
        assert mlarr.is_np_array()
        npx.reset_np()
        mlarr.compat.install()
        assert not mlarr.is_np_array() and mlarr.optimizer.SGD().learning_rate == 0.1
        with pytest.raises(ValueError, match="has api=2"):
            mlarr.compat.install(1)
    """
    folder({"main.py": source})
    assert python("main.py") == (0, "", "")


@pytest.mark.parametrize(
    ("api", "main", "helper"),
    [
        (1, "import mxnet as mx, numpy as np; mx.nd.ones(np.ones(1))", ""),
        (2, "import mxnet as mx; mx.np.ones(1)", ""),
        (2, "from mxnet import gluon; gluon.metric.Accuracy()", ""),
        (2, "from parts import helper", "from mxnet import np"),
        (1, "import mxnet", "from mxnet import np"),
        (1, "from mxnet import np; import parts.helper", "def hybrid_forward(): ..."),
        (2, "import parts.helper", "from .deep import x"),
        (1, "this is ( not Python", ""),
    ],
)
def test_source_tells_the_version(folder, api, main, helper):
    folder({"main.py": main, "parts/helper.py": helper, "parts/deep.py": "import mxnet.numpy"})
    assert _dialect.api_of_file("main.py") == _dialect.api_of_module("main") == api


@pytest.mark.parametrize("program", sorted(PROGRAMS.glob("*.py")), ids=lambda path: path.stem)
def test_program_prints_what_it_does_on_mxnet(folder, program):
    """Beside each program is its output on MXNet 1.9.1 or 2.0.0b1."""
    status, output, message = served(program)
    assert status == 0, message
    expected = program.with_suffix(".txt").read_text()
    number = re.compile(r"-?\d+\.\d+(?:e-\d+)?")
    assert number.sub("#", output) == number.sub("#", expected)
    got, wanted = ([*map(float, number.findall(text))] for text in (output, expected))
    assert got == pytest.approx(wanted, rel=2e-4)
