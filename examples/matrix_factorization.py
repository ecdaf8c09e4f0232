"""Learn users' and items' factors from generated ratings, with sparse gradients.

A step reads and updates only the rows of its batch. The test error falls below 0.2; the ratings'
noise is 0.1, and always guessing their mean would give 1.
"""

import argparse

import numpy

import mlarr
from mlarr import autograd, gluon, np
from mlarr.gluon import nn
from mlarr.gluon.data import ArrayDataset, DataLoader

USERS, ITEMS, RANK, NOISE = 4000, 2000, 8, 0.1
TRAINING_RATINGS, TEST_RATINGS = 300_000, 10_000


class Factorization(nn.HybridBlock):
    def __init__(self) -> None:
        super().__init__()
        self.users = nn.Embedding(USERS, RANK, sparse_grad=True)
        self.items = nn.Embedding(ITEMS, RANK, sparse_grad=True)

    def forward(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return (self.users(users) * self.items(items)).sum(axis=1)


def ratings(truth: Factorization, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    users, items = np.random.randint(0, USERS, count), np.random.randint(0, ITEMS, count)
    return users, items, truth(users, items) + np.random.normal(0, NOISE, count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    mlarr.random.seed(options.seed)
    numpy.random.seed(options.seed)

    truth, net, loss_of = Factorization(), Factorization(), gluon.loss.L2Loss()
    truth.initialize(mlarr.init.Normal(RANK**-0.25))
    training = DataLoader(ArrayDataset(*ratings(truth, TRAINING_RATINGS)), 1000, shuffle=True)
    test_users, test_items, test_ratings = ratings(truth, TEST_RATINGS)
    net.initialize(mlarr.init.Normal(0.1))
    net.hybridize()
    loss_of.hybridize()
    settings = {"learning_rate": 0.05, "momentum": 0.5, "lazy_update": True}
    trainer = gluon.Trainer(net.collect_params(), "sgd", settings)

    for epoch in range(1, options.epochs + 1):
        for users, items, rated in training:
            with autograd.record():
                loss = loss_of(net(users, items), rated)
            loss.backward()
            # Ratings rarely share a row, so their gradients are not averaged.
            trainer.step(1)
        error = gluon.metric.RMSE()
        error.update(test_ratings, net(test_users, test_items))
        rows = len(net.users.weight.grad().indices)
        print(
            f"epoch {epoch}/{options.epochs}: the last step moved {rows} of {USERS} users,"
            f" test error {error.get()[1]:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
