import gc
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading

import numpy
import pytest

import mlarr
from mlarr import nd, np
from mlarr.gluon import data
from mlarr.gluon.data import DataLoader, batchify

WAYS = {
    "inline": {},
    "processes": {"num_workers": 2},
    "threads": {"num_workers": 2, "thread_pool": True},
}


def numbers(count):
    return data.SimpleDataset(range(count))


def test_datasets_select_and_transform():
    assert [list(numbers(7).shard(3, n)) for n in range(3)] == [[0, 1, 2], [3, 4], [5, 6]]
    assert list(numbers(9).filter(lambda n: n % 3 == 0).take(2)) == [0, 3]
    pairs = data.ArrayDataset([1, 2], np.array([3, 4])).transform_first(lambda x: -x)
    assert list(pairs) == [(-1, 3), (-2, 4)]
    assert list(pairs.transform(lambda x, y: x * y, lazy=False)) == [-3, -8]


def test_samplers_know_their_lengths():
    for last, epochs in {
        "keep": [[[0, 1], [2]]] * 2,
        "discard": [[[0, 1]]] * 2,
        "rollover": [[[0, 1]], [[2, 0], [1, 2]]],
    }.items():
        sampler = data.BatchSampler(data.SequentialSampler(3), 2, last)
        for expected in epochs:
            assert len(sampler) == len(expected) and [*iter(sampler)] == expected
    assert list(data.IntervalSampler(5, 2)) == [0, 2, 4, 1, 3]
    assert len(data.IntervalSampler(5, 2, rollover=False)) == 3
    first, second = (list(data.RandomSampler(50)) for _ in range(2))
    assert first != second and sorted(first) == list(range(50))


def test_batchify_stacks_pads_and_groups():
    stacked = batchify.Stack()([({"a": nd.ones(2)}, [1, 2], 0.5)] * 3)
    assert [type(each) for each in (stacked[0]["a"], *stacked[1:])] == [nd.NDArray] * 3
    assert [each.shape for each in (stacked[0]["a"], *stacked[1:])] == [(3, 2), (3, 2), (3,)]
    group = batchify.Group(batchify.Pad(-1, round_to=2), batchify.AsList(), batchify.Append())
    padded, words, arrays = group([([], "a", [1]), ([1, 2, 3], "b", [2, 3])])
    assert padded.tolist() == [[-1] * 4, [1, 2, 3, -1]] and padded.dtype == "int64"
    assert words == ["a", "b"] and [each.tolist() for each in arrays] == [[[1]], [[2, 3]]]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("is_table", [True, False])
def test_batches_come_in_order_with_their_dtypes(way, is_table):
    images = numpy.arange(42, dtype="float16").reshape(21, 2)
    dataset = data.ArrayDataset(nd.array(images, dtype="float16"), numpy.arange(21, dtype="int8"))
    loader = DataLoader(dataset if is_table else dataset.take(None), 2, **WAYS[way])
    for _ in range(2):
        batches = list(loader)
        assert len(batches) == len(loader) == 11
        assert {(type(x), x.dtype, type(y), y.dtype) for x, y in batches} == {
            (nd.NDArray, numpy.float16, nd.NDArray, numpy.int8)
        }
        assert numpy.concatenate([x.asnumpy() for x, _ in batches]).tolist() == images.tolist()
        assert [n for _, y in batches for n in y.asnumpy()] == list(range(21))
    assert not multiprocessing.active_children()


def test_workers_compute_after_the_parent_used_threads_and_pass_anything():
    def work(n):
        square = np.ones((300, 300))
        rows = np.eye(2).tostype("csr")
        shared = nd.array([n], ctx=mlarr.Context("cpu_shared", 0))
        return {"product": square @ square + n, "rows": rows, "shared": shared, "pid": os.getpid()}

    work(0)["product"].wait_to_read()
    loader = DataLoader(numbers(3).transform(work), 1, batchify_fn=list, num_workers=2)
    samples = [sample for (sample,) in loader]
    assert [set(each["product"].asnumpy().ravel()) for each in samples] == [{300}, {301}, {302}]
    assert samples[2]["rows"].stype == "csr" and samples[2]["shared"].asscalar() == 2
    assert len({os.getpid(), *(each["pid"] for each in samples)}) == 3


def test_draws_differ_by_batch_and_epoch_and_follow_the_seed():
    def draw(_):
        return [np.random.uniform().item(), numpy.random.rand(), random.random()]

    def two_epochs(workers):
        mlarr.random.seed(1)
        loader = DataLoader(numbers(4).transform(draw), 1, num_workers=workers)
        return [value for _ in range(2) for batch in loader for value in batch.tolist()[0]]

    draws = two_epochs(2)
    assert len(set(draws)) == 24 and draws == two_epochs(1)


def test_workers_stay_within_prefetch_and_end_with_their_iterator():
    taken = []

    def batches():
        for number in range(100):
            taken.append(number)
            yield [number]

    descriptors = len(os.listdir("/proc/self/fd"))
    iterator = iter(DataLoader(numbers(100), batch_sampler=batches(), num_workers=2, prefetch=3))
    assert next(iterator).item() == 0
    assert len(taken) == 4 and len(multiprocessing.active_children()) == 2
    del iterator
    gc.collect()
    assert not multiprocessing.active_children()
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def test_loaders_interleave():
    first, second = (DataLoader(numbers(count), 1, num_workers=2) for count in (3, 9))
    assert [a.item() + b.item() for a, b in zip(first, second, strict=False)] == [0, 2, 4]
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("ending", ["pass", "os._exit(0)"])
def test_workers_end_with_a_parent_that_leaves_in_the_middle(ending):
    program = f"""
import os
from mlarr.gluon.data import DataLoader
iterators = [iter(DataLoader(range(99), 1, batchify_fn=list, num_workers=2)) for _ in range(2)]
print([next(each) for each in iterators], flush=True)
{ending}
"""
    # The pipes end only when the workers, which share them, have ended too.
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (run.returncode, run.stdout, run.stderr) == (0, b"[[0], [0]]\n", b"")


class Unpicklable(Exception):
    def __init__(self, first, second):
        super().__init__(first + second)


def raising(exception):
    def fail():
        raise exception

    return fail


@pytest.mark.parametrize(
    ("failure", "kind", "message"),
    [
        (raising(KeyError("absent")), KeyError, "(?s)absent.*at batch 2.*in fail"),
        (raising(Unpicklable("od", "d")), mlarr.MXNetError, "Unpicklable: odd"),
        (lambda: os._exit(3), mlarr.MXNetError, "ended with status 3 before it finished batch 2"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), mlarr.MXNetError, "died of signal 9"),
        (threading.Lock, TypeError, "cannot pickle"),
    ],
)
def test_a_workers_failure_is_raised_at_its_batch(failure, kind, message):
    dataset = numbers(9).transform(lambda n: failure() if n == 2 else n)
    seen = []
    with pytest.raises(kind, match=message):
        seen.extend(DataLoader(dataset, 1, batchify_fn=list, num_workers=2))
    assert seen == [[0], [1]] and not multiprocessing.active_children()


@pytest.mark.parametrize("way", ["processes", "threads"])
def test_a_worker_that_hangs_times_out(way):
    never = threading.Event()
    loader = DataLoader(numbers(2).transform(lambda _: never.wait()), 1, timeout=0.05, **WAYS[way])
    with pytest.raises(mlarr.MXNetError, match=r"more than 0\.05 seconds"):
        list(loader)
    never.set()
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: data.ArrayDataset([1], [1, 2]), r"equal lengths, got \[1, 2\]"),
        (lambda: numbers(4).shard(2, 2), "no shard 2 among 2"),
        (lambda: DataLoader(numbers(4)), "needs a batch_size"),
        (lambda: DataLoader(numbers(4), 0), "batch_size must be 1 or more, got 0"),
        (lambda: DataLoader(numbers(4), 2, batch_sampler=[[0]]), "rules out batch_size"),
        (lambda: DataLoader(numbers(4), 2, last_batch="pad"), "last_batch must be one of"),
        (lambda: batchify.Stack()([[1], [1, 2]]), r"shapes \(1,\) and \(2,\).*use Pad"),
        (lambda: batchify.Stack()([np.ones(1), np.ones(2)]), "use Pad"),
        (lambda: batchify.Stack()(["text"]), "AsList"),
    ],
)
def test_bad_arguments_are_named(action, message):
    with pytest.raises(mlarr.MXNetError, match=message):
        action()
