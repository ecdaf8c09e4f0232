"""Wheels. scikit-build-core makes them, in the toolchain's Python, for pip and tools/dev alike."""

import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from .checkout import cmake_definitions
from .support import ROOT, build_lock, core_count, say, step
from .toolchain import Toolchain

_PROJECTS = {"mlarr-runtime": ROOT / "tools" / "runtime-wheel", "mlarr": ROOT}

# As deep in the checkout as build/cmake, so that ccache sees the same relative paths.
_BUILD_FOLDER = ROOT / "build" / "wheel"

_HOOK_CALLER = """\
import json, os, sys
from scikit_build_core import build
hook, project, output, settings = sys.argv[1:]
os.chdir(project)
getattr(build, hook)(output, json.loads(settings))
"""


def call_hook(hook: str, project: Path, output: Path, settings: Mapping[str, str]) -> str:
    """Run a PEP 517 hook for `project`. Returns the name of what it made in `output`."""
    toolchain = Toolchain()
    defines = {f"cmake.define.{key}": value for key, value in cmake_definitions(toolchain).items()}
    all_settings = json.dumps({"build-dir": str(_BUILD_FOLDER), **defines, **settings})
    environment = {"CMAKE_BUILD_PARALLEL_LEVEL": str(core_count())} | os.environ
    environment["PATH"] = os.pathsep.join([str(toolchain.bin), os.environ.get("PATH", os.defpath)])
    output.mkdir(parents=True, exist_ok=True)
    # The result is moved into place, so an interrupt leaves no half-written wheel.
    with build_lock(), tempfile.TemporaryDirectory(dir=output.absolute(), prefix=".") as staging:
        toolchain.install()
        shutil.rmtree(_BUILD_FOLDER, ignore_errors=True)
        caller = (toolchain.python, "-I", "-c", _HOOK_CALLER)
        step(
            *caller, hook, project, staging, all_settings, failure=f"{hook} failed", env=environment
        )
        (made,) = Path(staging).iterdir()
        made.replace(output / made.name)
        return made.name


def build_wheels() -> None:
    for name, project in _PROJECTS.items():
        say(f"building the wheel of {name}")
        say(f"wrote dist/{call_hook('build_wheel', project, ROOT / 'dist', {})}")
