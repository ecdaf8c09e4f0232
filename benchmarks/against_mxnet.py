"""Train a CNN, an LSTM and a Transformer on mlarr and on MXNet 2.0, from the same weights.

The exit status is 1 if the loss curves differ, or a speed misses its target.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from peers import MXNET_PACKAGES, peers_python

MODELS = ("cnn", "lstm", "transformer")
PROGRAM = Path(__file__).with_name("gluon_training.py")
TOLERANCE = 1e-3
TARGET = 1.5


def train(interpreter: list[Any], model: str) -> dict[str, list[float]]:
    run = subprocess.run([*interpreter, PROGRAM, model], capture_output=True, text=True)
    if run.returncode:
        sys.exit(f"{model} failed on {interpreter[0]}:\n{run.stderr}")
    return json.loads(run.stdout.splitlines()[-1])


def compare(model: str, mxnet_python: Path, rounds: int) -> bool:
    interpreters: list[list[Any]] = [[sys.executable, "-m", "mlarr.compat"], [mxnet_python]]
    runs = [[train(each, model) for each in interpreters] for _ in range(rounds)]
    pairs = (zip(a["losses"], b["losses"], strict=True) for a, b in runs)
    differences = [abs(a - b) for curves in pairs for a, b in curves]
    ours, theirs = (
        statistics.median(statistics.median(run["seconds"]) for run in engine)
        for engine in zip(*runs, strict=True)
    )
    agrees, is_fast = all(each <= TOLERANCE for each in differences), theirs / ours >= TARGET
    curve = runs[0][0]["losses"]
    print(
        f"{model}: the loss goes from {curve[0]:.4f} to {curve[-1]:.4f} in {len(curve)} steps,"
        f" within {max(differences):.1e} of MXNet's{'' if agrees else ' (DIFFERS)'}; a step takes"
        f" {ours * 1e3:.1f} ms against {theirs * 1e3:.1f}: {theirs / ours:.2f}× as fast"
        f"{'' if is_fast else f' (MISSES {TARGET}×)'}",
        flush=True,
    )
    return agrees and is_fast


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"of {', '.join(MODELS)}; by default all")
    parser.add_argument("--rounds", type=int, default=3, help="how often the two take turns")
    parser.add_argument("--mxnet-python", type=Path, help="a Python that has MXNet 2.0")
    options = parser.parse_args()
    if not set(options.models) <= set(MODELS) or options.rounds < 1:
        parser.error(f"needs models among {', '.join(MODELS)}, and at least one round")
    python = options.mxnet_python or peers_python(MXNET_PACKAGES)
    results = [compare(model, python, options.rounds) for model in options.models or MODELS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
