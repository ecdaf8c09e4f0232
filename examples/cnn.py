"""Train a convolutional network on handwritten digits, to a test accuracy of 0.98 or more.

The data is the UCI set of 8×8 digits by E. Alpaydin and C. Kaynak, as scikit-learn ships it.
"""

import argparse
import sys

import numpy

import mlarr
from mlarr import autograd, gluon
from mlarr.gluon import nn
from mlarr.gluon.data import ArrayDataset, DataLoader

try:
    from sklearn.datasets import load_digits
except ImportError:
    sys.exit("This example reads its data from scikit-learn: pip install scikit-learn")


def loaders() -> tuple[DataLoader, DataLoader]:
    """For training, and for testing on a random fifth of the digits."""
    digits = load_digits()
    images = (digits.images[:, None] / 16).astype("float32")
    test, train = numpy.split(numpy.random.permutation(len(images)), [len(images) // 5])
    return (
        DataLoader(
            ArrayDataset(images[train], digits.target[train]), 64, True, last_batch="rollover"
        ),
        DataLoader(ArrayDataset(images[test], digits.target[test]), len(test)),
    )


def make_net() -> nn.HybridSequential:
    net = nn.HybridSequential()
    for channels in (32, 64):
        net.add(nn.Conv2D(channels, 3, padding=1, use_bias=False), nn.BatchNorm())
        net.add(nn.Activation("relu"), nn.MaxPool2D())
    net.add(nn.Dropout(0.25), nn.Dense(10))
    return net


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    mlarr.random.seed(options.seed)
    numpy.random.seed(options.seed)

    training, testing = loaders()
    net, loss_of = make_net(), gluon.loss.SoftmaxCrossEntropyLoss()
    net.initialize(mlarr.init.Xavier())
    net.hybridize()
    loss_of.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.005})

    for epoch in range(1, options.epochs + 1):
        mean_loss, accuracy = gluon.metric.Loss(), gluon.metric.Accuracy()
        for images, labels in training:
            with autograd.record():
                loss = loss_of(net(images), labels)
            loss.backward()
            trainer.step(len(images))
            mean_loss.update(None, loss)
        for images, labels in testing:
            accuracy.update(labels, net(images))
        trainer.set_learning_rate(trainer.learning_rate * 0.85)
        print(
            f"epoch {epoch:2}/{options.epochs}: loss {mean_loss.get()[1]:.4f},"
            f" test accuracy {accuracy.get()[1]:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
