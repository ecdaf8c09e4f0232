import os
import signal
import subprocess
import sys
import tomllib

import pytest

from devtool import checks, toolchain
from devtool.checkout import fingerprint
from devtool.support import ROOT, DevError, build_lock, step

DEV = ROOT / "tools" / "dev"


def dev(*arguments, **options):
    command = [sys.executable, DEV, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def test_run_passes_on_streams_environment_folder_and_status(tmp_path):
    script = 'read line; echo "$line $GREETING $(pwd -P) $1"; exit 7'
    env = os.environ | {"GREETING": "hello"}
    result = dev("run", "sh", "-c", script, "sh", "a  $b", input="typed\n", env=env, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (7, f"typed hello {tmp_path} a  $b\n")


def test_run_finds_the_mlarr_command(tmp_path):
    result = dev("run", "mlarr", "--version", cwd=tmp_path)
    assert (result.returncode, result.stdout[:6]) == (0, "mlarr ")


def test_run_leaves_signals_to_the_command():
    assert dev("run", "sh", "-c", "kill -PIPE $$").returncode == -signal.SIGPIPE


def test_run_reports_a_missing_program():
    result = dev("run", "no-such-program")
    assert (result.returncode, result.stdout) == (127, "")
    assert "cannot run no-such-program" in result.stderr


@pytest.mark.parametrize("arguments", [[], ["run"], ["run", "--"], ["build", "extra"], ["bake"]])
def test_bad_usage(arguments):
    result = dev(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("usage:")


def test_missing_compiler_is_reported_before_any_download(tmp_path):
    env = os.environ | {"MLARR_CXX": "no-such-g++", "MLARR_DEV_CACHE": str(tmp_path / "cache")}
    result = dev("build", env=env)
    assert result.returncode == 1
    assert "no-such-g++ was not found" in result.stderr
    assert not (tmp_path / "cache").exists()


def test_an_interrupted_installation_is_redone(tmp_path, monkeypatch):
    monkeypatch.setenv("MLARR_DEV_CACHE", str(tmp_path))
    tools = toolchain.Toolchain()
    monkeypatch.setattr(tools, "_install_conda_packages", tools.prefix.mkdir)

    def interrupted_pip(*arguments):
        (tools.prefix / "half-written").touch()
        raise KeyboardInterrupt

    monkeypatch.setattr(toolchain, "pip_install", interrupted_pip)
    with pytest.raises(KeyboardInterrupt):
        tools.install()
    assert not tools.is_installed()

    monkeypatch.setattr(toolchain, "pip_install", lambda *arguments: None)
    tools.install()
    assert tools.is_installed()
    assert not (tools.prefix / "half-written").exists()


def test_the_lock_excludes_other_processes_until_it_is_left(tmp_path, monkeypatch):
    monkeypatch.setenv("MLARR_DEV_CACHE", str(tmp_path))
    take = "import fcntl, sys; fcntl.flock(open(sys.argv[1]), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    command = (sys.executable, "-c", take, tmp_path / "lock")
    with build_lock(), pytest.raises(DevError, match="locked"):
        step(*command, failure="locked")
    step(*command, failure="locked")


def test_fingerprint_sees_edits_renames_and_new_files_but_not_bytecode(tmp_path):
    source = tmp_path / "A.cpp"
    seen = [fingerprint([tmp_path])]
    for change in (
        lambda: source.write_text("a"),
        lambda: os.utime(source, ns=(1, 1)),
        lambda: source.rename(tmp_path / "B.cpp"),
    ):
        change()
        seen.append(fingerprint([tmp_path]))
    assert len(set(seen)) == 4

    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "__pycache__" / "a.pyc").touch()
    assert fingerprint([tmp_path]) == seen[-1]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], {"lit": [], "pytest": []}),
        (["tests"], {"lit": [], "pytest": []}),
        (["-k", "tools"], {"pytest": ["-k", "tools"]}),
        (["tests/lit", "--filter=a"], {"lit": ["--filter=a"]}),
        (["tests/lit", "tests/py", "-x"], {"lit": [], "pytest": ["-x"]}),
        (["tests/py/test_dev_tool.py::name"], {"pytest": ["tests/py/test_dev_tool.py::name"]}),
        (["tests/py/missing.py"], {"pytest": ["tests/py/missing.py"]}),
    ],
)
def test_arguments_reach_the_suite_that_they_are_for(arguments, expected, monkeypatch):
    monkeypatch.chdir(ROOT)
    suites = checks.select_suites(arguments, ROOT / "build")
    passed_on = {
        name: [word for word in command[1:] if word in arguments]
        for name, command in suites.items()
        if not name.startswith("C++")
    }
    assert passed_on == expected


def test_the_two_wheels_have_one_version():
    projects = (ROOT / "pyproject.toml", ROOT / "tools" / "runtime-wheel" / "pyproject.toml")
    assert len({tomllib.loads(path.read_text())["project"]["version"] for path in projects}) == 1
