"""Train a recommender on several ranks, each of which keeps a shard of its embedding tables.

    mpirun -n 2 python examples/distributed_recommender.py --checkpoints run

Kill it at any time and start it again, with any number of ranks: it resumes from the last
checkpoint and ends with the same weights. The ratings are drawn from a hidden low-rank model.
"""

import argparse
import shutil
from pathlib import Path

import numpy

import mlarr
from mlarr import autograd, gluon, np

USERS, ITEMS, FACTORS, HIDDEN_FACTORS = 2000, 1000, 16, 4
BATCH_SIZE = 1024


class Recommender(gluon.Block):
    def __init__(self) -> None:
        super().__init__()
        first = mlarr.init.Normal(0.1)
        self.users = gluon.contrib.nn.SparseEmbedding(USERS, FACTORS, weight_initializer=first)
        self.items = gluon.contrib.nn.SparseEmbedding(ITEMS, FACTORS, weight_initializer=first)
        self.mean = gluon.Parameter("mean", shape=(1,), init=mlarr.init.Constant(3))

    def forward(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        # Each lookup pulls only its rows, from the ranks that keep them.
        return (self.users(users) * self.items(items)).sum(axis=1) + self.mean.data()


class Ratings:
    def __init__(self) -> None:
        generator = numpy.random.default_rng(0)
        self._tastes = generator.normal(0, 0.7, (USERS, HIDDEN_FACTORS))
        self._traits = generator.normal(0, 0.7, (ITEMS, HIDDEN_FACTORS))

    def batch(self, step: int, part: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Users, items and stars. The whole batch depends only on the step."""
        generator = numpy.random.default_rng([1, step])
        users, items = (generator.integers(count, size=BATCH_SIZE) for count in (USERS, ITEMS))
        stars = 3 + (self._tastes[users] * self._traits[items]).sum(axis=1)
        return np.array(users[part]), np.array(items[part]), np.array(stars[part], "float32")


def checkpoints(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(folder.glob("step-*"))


def save(folder: Path, step: int, net: Recommender, trainer: gluon.Trainer) -> None:
    """Weights and optimizer states appear together, with one rename."""
    draft = folder / "draft"
    draft.mkdir(parents=True, exist_ok=True)
    net.save_parameters(draft / "model.params")
    trainer.save_states(draft / "trainer.states")
    draft.rename(folder / f"step-{step:09}")
    for old in checkpoints(folder)[:-2]:
        shutil.rmtree(old)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "--checkpoints", type=Path, required=True, help="a folder that all ranks see"
    )
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--every", type=int, default=50, help="steps between checkpoints")
    options = parser.parse_args()

    store = mlarr.kv.create("dist_sync")
    is_first = store.rank == 0
    mlarr.random.seed(0)
    net, ratings, done = Recommender(), Ratings(), 0
    latest = max(checkpoints(options.checkpoints), default=None)
    if latest is None:
        net.initialize()
    else:
        net.load_parameters(latest / "model.params")
    settings = {"learning_rate": 0.03, "lazy_update": True}
    trainer = gluon.Trainer(net.collect_params(), "adam", settings, kvstore=store)
    if latest is not None:
        trainer.load_states(latest / "trainer.states")
        done = int(latest.name.removeprefix("step-"))
    if is_first:
        print(f"{store.num_workers} ranks start after step {done}", flush=True)

    for step in range(done + 1, options.steps + 1):
        users, items, stars = ratings.batch(step, slice(store.rank, None, store.num_workers))
        with autograd.record():
            loss = np.square(net(users, items) - stars).sum()
        loss.backward()
        # Gradients are summed over the ranks, so this is the size of the whole batch.
        trainer.step(BATCH_SIZE)

        # The other ranks send their rows while they wait in their next step, or at their exit.
        if is_first and (step % options.every == 0 or step == options.steps):
            save(options.checkpoints, step, net, trainer)
            users, items, stars = ratings.batch(0, slice(None))
            error = np.sqrt(np.square(net(users, items) - stars).mean()).item()
            print(f"step {step}: saved; error on other ratings {error:.4f} stars", flush=True)


if __name__ == "__main__":
    main()
