"""Train a small Transformer to sort lists of digits; it gets 0.95 or more of the places right.

The lists' length changes from batch to batch, and one compiled program serves all lengths.
"""

import argparse
import math

import mlarr
from mlarr import autograd, gluon, np, npx
from mlarr.gluon import nn

WIDTH, HEADS, LAYERS = 64, 4, 2
BATCH_SIZE, LENGTHS = 64, range(4, 9)


class SelfAttention(nn.HybridBlock):
    def __init__(self) -> None:
        super().__init__()
        self.inputs = nn.Dense(3 * WIDTH, flatten=False)
        self.output = nn.Dense(WIDTH, flatten=False)

    def forward(self, x: np.ndarray) -> np.ndarray:
        batch, length, _ = x.shape
        heads = self.inputs(x).reshape(batch, length, 3 * HEADS, -1).transpose(0, 2, 1, 3)
        query, key, value = np.split(heads, 3, axis=1)
        weights = npx.softmax(query @ key.swapaxes(2, 3) / math.sqrt(WIDTH // HEADS))
        return self.output((weights @ value).transpose(0, 2, 1, 3).reshape(x.shape))


class Residual(nn.HybridBlock):
    """Adds to its input what some layers make of the normalized input."""

    def __init__(self, *layers: nn.HybridBlock) -> None:
        super().__init__()
        self.branch = nn.HybridSequential()
        self.branch.add(nn.LayerNorm(), *layers)

    def forward(self, x: np.ndarray) -> np.ndarray:
        return x + self.branch(x)


class Transformer(nn.HybridBlock):
    def __init__(self) -> None:
        super().__init__()
        self.digits = nn.Embedding(10, WIDTH, weight_initializer=mlarr.init.Normal(1))
        self.places = nn.Embedding(max(LENGTHS), WIDTH, weight_initializer=mlarr.init.Normal(1))
        self.layers = nn.HybridSequential()
        for _ in range(LAYERS):
            widen, narrow = nn.Dense(2 * WIDTH, flatten=False), nn.Dense(WIDTH, flatten=False)
            self.layers.add(Residual(SelfAttention()), Residual(widen, nn.GELU(), narrow))
        self.layers.add(nn.LayerNorm(), nn.Dense(10, flatten=False))

    def forward(self, lists: np.ndarray) -> np.ndarray:
        return self.layers(self.digits(lists) + self.places(np.arange(lists.shape[1])))


def draw(length: int) -> tuple[np.ndarray, np.ndarray]:
    lists = np.random.randint(0, 10, (BATCH_SIZE, length))
    return lists, np.sort(lists, axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=800)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    mlarr.random.seed(options.seed)

    net, loss_of = Transformer(), gluon.loss.SoftmaxCrossEntropyLoss()
    net.initialize(mlarr.init.Xavier())
    net.hybridize()
    loss_of.hybridize()
    schedule = mlarr.lr_scheduler.CosineScheduler(options.steps, base_lr=0.004)
    trainer = gluon.Trainer(net.collect_params(), "adam", {"lr_scheduler": schedule})

    # Every batch is new, so its accuracy before the update is that of a test.
    accuracy = gluon.metric.Accuracy(axis=-1)
    for step in range(1, options.steps + 1):
        lists, ordered = draw(LENGTHS[step % len(LENGTHS)])
        with autograd.record():
            scores = net(lists)
            loss = loss_of(scores, ordered)
        loss.backward()
        trainer.step(BATCH_SIZE)
        accuracy.update(ordered, scores)
        if step % 100 == 0 or step == options.steps:
            progress = f"step {step:3}/{options.steps}: loss {loss.mean():.3f}"
            print(f"{progress}, accuracy {accuracy.get()[1]:.3f}", flush=True)
            accuracy.reset()
    print(lists[0].tolist(), "->", scores[0].argmax(axis=-1).tolist())


if __name__ == "__main__":
    main()
