"""A two-layer graph convolution network labels a graph of which it knows a few nodes.

The nodes are the UCI set of 8×8 digits by E. Alpaydin and C. Kaynak, as scikit-learn ships it, and
edges join each image to its nearest neighbours.
"""

import argparse
import sys

import mlarr
from mlarr import autograd, gluon, nd, np, npx
from mlarr.gluon import nn

try:
    from sklearn.datasets import load_digits
except ImportError:
    sys.exit("This example reads its data from scikit-learn: pip install scikit-learn")

NEIGHBOURS = 8


class GraphNetwork(gluon.HybridBlock):
    def __init__(self, hidden: int, classes: int) -> None:
        super().__init__()
        self.first, self.second = nn.Dense(hidden), nn.Dense(classes)

    def forward(self, adjacency: np.ndarray, features: np.ndarray) -> np.ndarray:
        hidden = npx.relu(adjacency @ self.first(features))
        return adjacency @ self.second(hidden)


def neighbour_graph(points: np.ndarray) -> np.ndarray:
    """The symmetric csr matrix of edges, with loops, divided by the roots of both ends' degrees."""
    count = len(points)
    distances = (points * points).sum(axis=1) - 2 * points @ points.T
    # A point's nearest neighbour is itself.
    ends = npx.topk(distances, k=NEIGHBOURS + 1, is_ascend=True, dtype="int64").ravel()
    starts = np.arange(count, dtype="int64").repeat(NEIGHBOURS + 1)
    edges = nd.sparse.csr_matrix(
        (np.ones(len(ends)), (starts, ends)), (count, count)
    ).as_np_ndarray()
    edges = np.sign(edges + edges.T)
    scale = edges.sum(axis=1) ** -0.5
    return edges * scale * scale.reshape(-1, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labelled", type=int, default=100, help="nodes whose label is known")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    np.random.seed(options.seed)
    digits = load_digits()
    features, labels = np.array(digits.data) / 16, np.array(digits.target, dtype="int64")
    adjacency = neighbour_graph(features)
    print(adjacency)
    order = np.random.permutation(len(labels))
    known, unknown = order[: options.labelled], order[options.labelled :]

    net = GraphNetwork(hidden=32, classes=10)
    net.initialize(mlarr.init.Xavier())
    net.hybridize()
    loss_of = gluon.loss.SoftmaxCrossEntropyLoss()
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.01, "wd": 5e-4})
    for step in range(1, options.steps + 1):
        with autograd.record():
            loss = loss_of(net(adjacency, features)[known], labels[known])
        loss.backward()
        trainer.step(len(known))
        if step % 50 == 0:
            print(f"step {step:3}: loss {loss.mean():.4f}", flush=True)

    is_right = net(adjacency, features).argmax(axis=1) == labels
    print(f"accuracy on the {len(unknown)} other nodes: {is_right[unknown].mean():.3f}")


if __name__ == "__main__":
    main()
