"""Sparse logistic regression on a libsvm file. A step touches only the batch's features.

Without a file, it tells odd from even in the UCI set of 8×8 digits by E. Alpaydin and C. Kaynak, as
scikit-learn ships it, with one feature for each pair of a pixel and its shade.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import mlarr
from mlarr import autograd, gluon, nd

SHADES = 17


def write_digits(path: Path) -> int:
    """Write the file, and return its number of features."""
    try:
        from sklearn.datasets import load_digits
    except ImportError:
        sys.exit("Name a libsvm file, or pip install scikit-learn for this example's own data")
    digits = load_digits()
    with path.open("w") as file:
        for image, digit in zip(digits.data.astype(int), digits.target, strict=True):
            features = (f"{pixel * SHADES + shade}:1" for pixel, shade in enumerate(image) if shade)
            print("+1" if digit % 2 else "-1", *features, file=file)
    return digits.data.shape[1] * SHADES


def train(path: Path, features: int, batch_size: int, epochs: int) -> float:
    """Return the accuracy on every fifth batch, from which nothing is learned."""
    weight = gluon.Parameter("weight", shape=(features, 1), init="zeros", grad_stype="row_sparse")
    bias = gluon.Parameter("bias", shape=(1,), init="zeros")
    for parameter in (weight, bias):
        parameter.initialize()
    trainer = gluon.Trainer([weight, bias], "adagrad", {"learning_rate": 0.1})
    loss_of = gluon.loss.LogisticLoss(label_format="binary")

    batches = mlarr.io.LibSVMIter(data_libsvm=path, data_shape=(features,), batch_size=batch_size)
    accuracy = gluon.metric.BinaryAccuracy(threshold=0)
    for epoch in range(1, epochs + 1):
        batches.reset()
        accuracy.reset()
        for number, batch in enumerate(batches):
            labels = batch.label[0] > 0
            with autograd.record():
                scores = (nd.dot(batch.data[0], weight.data()) + bias.data()).reshape(-1)
                loss = loss_of(scores, labels)
            if number % 5 == 4:
                accuracy.update(labels, scores)
            else:
                loss.backward()
                trainer.step(batch_size)
        print(f"epoch {epoch:2}/{epochs}: held-out accuracy {accuracy.get()[1]:.3f}", flush=True)
    print(f"the last step updated {len(weight.grad().indices)} of {features} weights")
    return accuracy.get()[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="labels above 0 are the positive class")
    parser.add_argument("--features", type=int, help="one more than the file's largest index")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--epochs", type=int, default=10)
    options = parser.parse_args()
    if options.file and not options.features:
        parser.error("a file needs --features")

    mlarr.npx.reset_np()
    with tempfile.TemporaryDirectory() as folder:
        path = options.file or Path(folder, "digits.libsvm")
        features = options.features if options.file else write_digits(path)
        train(path, features, options.batch_size, options.epochs)


if __name__ == "__main__":
    main()
