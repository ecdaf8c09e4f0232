"""Train a classifier of handwritten digits, export it, and run it without the compiler.

The data is the UCI set of 8×8 digits by E. Alpaydin and C. Kaynak, as scikit-learn ships it.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy

import mlarr
from mlarr import autograd, gluon, np
from mlarr.gluon import nn

try:
    from sklearn.datasets import load_digits
except ImportError:
    sys.exit("This example reads its data from scikit-learn: pip install scikit-learn")

BATCH_SIZE = 64

# All that a deployed model needs.
DEPLOYED = """
import sys
import numpy
import mlarr_runtime

artifact, images, scores = sys.argv[1:]
model = mlarr_runtime.load(artifact)
numpy.save(scores, model(numpy.load(images)))
assert "mlarr" not in sys.modules and "mlir" not in sys.modules
"""


def load_data() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Images and labels for training, and a random fifth of them for testing."""
    digits = load_digits()
    images, labels = np.array(digits.data) / 16, np.array(digits.target, dtype="int64")
    order = np.random.permutation(len(images))
    test, train = order[: len(order) // 5], order[len(order) // 5 :]
    return images[train], labels[train], images[test], labels[test]


def train(net: gluon.Block, images: np.ndarray, labels: np.ndarray, epochs: int) -> None:
    loss_of = gluon.loss.SoftmaxCrossEntropyLoss()
    loss_of.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.003})
    for epoch in range(1, epochs + 1):
        order = np.random.permutation(len(images))
        total = np.zeros(())
        for start in range(0, len(order), BATCH_SIZE):
            batch = order[start : start + BATCH_SIZE]
            with autograd.record():
                loss = loss_of(net(images[batch]), labels[batch])
            loss.backward()
            trainer.step(len(batch))
            total += loss.sum()
        print(f"epoch {epoch:2}/{epochs}: loss {total / len(images):.4f}", flush=True)


def run_deployed(artifact: Path, images: np.ndarray, folder: Path) -> np.ndarray:
    inputs, outputs = folder / "images.npy", folder / "scores.npy"
    numpy.save(inputs, images.asnumpy())
    subprocess.run([sys.executable, "-c", DEPLOYED, artifact, inputs, outputs], check=True)
    return np.array(numpy.load(outputs))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, help="keep the artifact at this path")
    options = parser.parse_args()

    np.random.seed(options.seed)
    train_images, train_labels, test_images, test_labels = load_data()
    net = nn.HybridSequential()
    net.add(nn.Dense(128, activation="relu"), nn.Dense(64, activation="relu"), nn.Dense(10))
    net.initialize(mlarr.init.Xavier())
    net.hybridize()
    train(net, train_images, train_labels, options.epochs)

    scores = net(test_images)
    predictions = scores.argmax(axis=1)
    print(f"test accuracy: {(predictions == test_labels).mean():.2f}")

    with tempfile.TemporaryDirectory() as folder:
        artifact = options.output or Path(folder, "digits.mlarr")
        mlarr.aot.export(net, [test_images], artifact, dynamic_axes={0: {0: "batch"}})
        print(f"exported {artifact.name}: {artifact.stat().st_size // 1024} KiB", flush=True)
        deployed = run_deployed(artifact, test_images, Path(folder))

    agreeing = int((deployed.argmax(axis=1) == predictions).sum())
    print(
        f"without the compiler: {agreeing} of {len(predictions)} predictions agree"
        f" (scores differ by at most {abs(deployed - scores).max():.1e})"
    )
    return 0 if agreeing == len(predictions) else 1


if __name__ == "__main__":
    sys.exit(main())
