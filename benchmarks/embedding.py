"""Whether a training step with a sparse gradient costs the same for a table of any size."""

import statistics
import timeit
from collections.abc import Callable, Iterator

from mlarr import autograd, gluon, np

SIZES = (100_000, 10_000_000)
WIDTH = 16
BATCH = 1024
LIMIT = 2


def _step(rows: int, hybridize: bool) -> Callable[[], None]:
    layer = gluon.nn.Embedding(rows, WIDTH, sparse_grad=True)
    layer.initialize()
    layer.hybridize(hybridize)
    trainer = gluon.Trainer(layer.collect_params(), "sgd", {"lazy_update": True})

    def step() -> None:
        with autograd.record():
            loss = np.square(layer(np.random.randint(rows, size=BATCH))).sum()
        loss.backward()
        trainer.step(BATCH)

    return step


def measure(rounds: int) -> Iterator[tuple[str, bool]]:
    """Lines of a report, each with whether it meets its limit."""
    for hybridize in (False, True):
        steps = [_step(rows, hybridize) for rows in SIZES]
        # The first round compiles.
        times = [[timeit.timeit(step, number=50) / 50 for step in steps] for _ in range(rounds + 1)]
        small, large = map(statistics.median, zip(*times[1:], strict=True))
        yield (
            f"embedding step, {'hybridized' if hybridize else 'eager'}: {large / small:.2f}×"
            f" the time for {SIZES[1]:,} rows as for {SIZES[0]:,} (limit {LIMIT}×);"
            f" {large * 1e3:.2f} and {small * 1e3:.2f} ms",
            large <= LIMIT * small,
        )
