"""Feeds changed files to each parser, under a cap on memory and time, and keeps those that fail.

A parser passes if it reads a file or refuses it with one of mlarr's own errors.
"""

import argparse
import contextlib
import faulthandler
import json
import random
import re
import resource
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import mlarr
import mlarr_runtime
from mlarr import aot, np, npx

TESTS = Path(__file__).parent
sys.path.append(str(TESTS / "aot"))
import artifact_helpers  # noqa: E402

MOST_BYTES, MOST_SECONDS = 4 << 30, 20
TOKEN = re.compile(rb'"[^"]*"|[-+.\w]+')
NUMBERS = [0, 1, 2, -1, -2, 33, 2**31 - 1, 2**31, 2**32, 2**40, 2**63 - 1, -(2**63)]
WORDS = [b"", b"null", b"true", b"[]", b"{}", b'""', b"nan", b"1e999", b"0.5", b"9" * 5000]
WORDS += [b"[" * 100_000, b'"()"', b'"None"', b'"(0, -1)"', b'"' + b"(" * 300 + b'"', b"\xff\xfe"]


def changed_bytes(rng, data):
    start = rng.randrange(len(data) + 1)
    number = rng.choice(NUMBERS).to_bytes(8, "little", signed=True)
    patch = rng.choice([number, number[:4], number[:1], rng.randbytes(1), data[start // 2 :][:40]])
    return data[:start] + patch + data[start + rng.choice([len(patch)] * 6 + [0, 1, 99]) :]


def changed_text(rng, data):
    tokens = list(TOKEN.finditer(data))
    if not tokens or rng.random() < 0.1:
        return changed_bytes(rng, data)
    token, number = rng.choice(tokens), b"%d" % rng.choice(NUMBERS)
    renumbered = re.sub(rb"\d+", number, token[0], count=rng.choice([1, 9]))
    patch = rng.choice([rng.choice(tokens)[0], rng.choice(WORDS), renumbered, renumbered])
    return data[: token.start()] + patch + data[token.end() :]


def contents(pattern):
    return [file.read_bytes() for file in sorted(TESTS.glob(pattern))]


def read_symbol(path):
    symbol = mlarr.sym.load(str(path))
    symbol.tojson()
    symbol.infer_shape_partial()
    symbol.infer_type_partial()


def read_libsvm(path):
    list(mlarr.io.LibSVMIter(str(path), data_shape=(9,), batch_size=2))


def read_csv(path):
    list(mlarr.io.CSVIter(str(path), data_shape=(3,), batch_size=2))


def artifact_parser(folder):
    """The checksums are made right again, or they would refuse every change."""
    weight, total = np.ones((3, 2)), np.zeros(2)

    def model(x, sparse):
        total[...] += (x @ weight).sum(0)
        return sparse @ weight + total

    path = folder / "model.mlarr"
    examples = [np.ones((4, 3)), np.ones((5, 3)).tostype("csr")]
    aot.export(model, examples, path, {0: {0: "batch"}}, "cpu")
    manifest, data = artifact_helpers.split(path)

    def read(file):
        mlarr_runtime.inspect(artifact_helpers.assemble(path, file.read_bytes(), data))

    return [json.dumps(manifest).encode()], changed_text, read


PARSERS = {
    "params": lambda _: (contents("formats/fixtures/*.params"), changed_bytes, npx.load),
    "npz": lambda _: (contents("formats/fixtures/*.npz"), changed_bytes, npx.load),
    "symbol": lambda _: (contents("symbols/fixtures/*.json"), changed_text, read_symbol),
    "artifact": artifact_parser,
    "libsvm": lambda _: ([b"+1 0:0.5 3:2\n-1 qid:7 2:1e3 # a\n0 8:1\n"], changed_text, read_libsvm),
    "csv": lambda _: ([b'a,b,c\n1,2.5,"3"\n-4,5e2,6\n'], changed_text, read_csv),
}


def fuzz(name, count, folder):
    """Returns how many files were read, and how many failed."""
    samples, change, read = PARSERS[name](folder)
    accepted = failed = 0
    for seed in range(count):
        rng = random.Random(seed)
        data = rng.choice(samples)
        for _ in range(rng.choice([1, 1, 2, 4])):
            data = change(rng, data)
        path = folder / f"{name}-{seed}"
        path.write_bytes(data)
        faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)
        try:
            with contextlib.suppress(mlarr.error.MXNetError, mlarr_runtime.MXNetError):
                read(path)
                accepted += 1
            path.unlink()
        except Exception:
            failed += 1
            print(f"{path}:\n{traceback.format_exc(-3)[-1500:]}")
    faulthandler.cancel_dump_traceback_later()
    return accepted, failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parsers", nargs="+", choices=PARSERS, default=list(PARSERS))
    parser.add_argument("--count", type=int, default=10_000, help="files for each parser")
    parser.add_argument("--folder", type=Path, help="where failing files stay")
    options = parser.parse_args()
    folder = options.folder or Path(tempfile.mkdtemp(prefix="mlarr-fuzz-"))
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    faulthandler.enable()
    warnings.simplefilter("ignore")
    status = 0
    for name in options.parsers:
        accepted, failed = fuzz(name, options.count, folder)
        print(
            f"{name}: {accepted} read, {options.count - accepted - failed} refused, {failed} failed"
        )
        status |= failed > 0
    return status


if __name__ == "__main__":
    sys.exit(main())
