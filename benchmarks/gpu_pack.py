"""Packs the runtime, exported programs and their results on the CPU, for a machine with a GPU.

    tools/dev run python benchmarks/gpu_pack.py dist/mlarr-gpu-check.tar.gz

That machine needs the NVIDIA driver, Python and NumPy, and PyTorch for comparing times. It needs
no compiler and no network:

    tar xf mlarr-gpu-check.tar.gz && python mlarr-gpu-check/check.py
"""

import argparse
import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import numpy
from gpu_check import SEED, as_tuple, draw
from gpu_programs import PROGRAMS, Program

import mlarr
import mlarr_runtime
from mlarr import aot, np

FOLDER = "mlarr-gpu-check"
MOST_BYTES = 60_000_000


def export(name: str, program: Program, targets: list[str], folder: Path) -> dict[str, Any]:
    """Write a program's artifact and arrays, and return what check.py must know of it."""
    generator = numpy.random.default_rng(SEED)
    inputs = [draw(generator, *each) for each in program.inputs]
    examples = [np.asarray(each) for each in inputs]
    mlarr.random.seed(SEED)
    expected = [each.asnumpy() for each in as_tuple(mlarr.jit(program.function)(*examples))]
    numpy.savez(folder / f"{name}.inputs.npz", *inputs)
    numpy.savez(folder / f"{name}.expected.npz", *expected)

    entries = {"small": aot.Entry(program.function, examples)}
    if program.large:
        pairs = zip(program.large, program.inputs, strict=True)
        large = [np.zeros(shape, each.dtype) for shape, each in pairs]
        entries["large"] = aot.Entry(program.function, large)
    aot.export_entries(entries, folder / f"{name}.mlarr", targets)
    return {"tolerance": program.tolerance, "kind": program.kind}


def pack(path: Path, names: list[str], targets: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, FOLDER)
        (root / "programs").mkdir(parents=True)
        index = {}
        for name in names:
            print(f"exporting {name}", file=sys.stderr, flush=True)
            index[name] = export(name, PROGRAMS[name], targets, root / "programs")
        (root / "programs.json").write_text(json.dumps(index, indent=1))
        runtime = Path(mlarr_runtime.__file__).parent
        shutil.copytree(runtime, root / runtime.name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(Path(__file__).with_name("gpu_check.py"), root / "check.py")

        archive = Path(scratch, "archive")
        with tarfile.open(archive, "w:gz", compresslevel=1) as file:
            file.add(root, FOLDER)
        if (size := archive.stat().st_size) >= MOST_BYTES:
            sys.exit(f"the archive would have {size} bytes; the limit is {MOST_BYTES}")
        shutil.move(archive, path)
    print(f"{path}: {len(names)} programs, {size / 1e6:.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("archive", type=Path, help="the .tar.gz file to write")
    parser.add_argument("--only", nargs="+", choices=PROGRAMS, default=[*PROGRAMS], metavar="NAME")
    parser.add_argument(
        "--targets", nargs="+", choices=("sm_80", "sm_90"), default=["sm_80", "sm_90"]
    )
    options = parser.parse_args()
    options.archive.parent.mkdir(parents=True, exist_ok=True)
    pack(options.archive, options.only, options.targets)


if __name__ == "__main__":
    main()
