"""An image classifier as MXNet 1.x users write it: trained on two devices, exported, served."""

import argparse

import mxnet as mx
import numpy as np
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn
from mxnet.gluon.data.vision import transforms
from mxnet.gluon.loss import _apply_weighting, _reshape_like


class Residual(nn.HybridBlock):
    def __init__(self, channels, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.conv = nn.Conv2D(channels, 3, padding=1, use_bias=False)
            self.norm = nn.BatchNorm()
            self.gain = self.params.get("gain", shape=(1, channels, 1, 1), init=mx.init.One())

    def hybrid_forward(self, F, x, gain):
        return F.Activation(x + F.broadcast_mul(self.norm(self.conv(x)), gain), act_type="relu")


class SmoothedLoss(gluon.loss.Loss):
    def __init__(self, **kwargs):
        super().__init__(weight=0.9, batch_axis=0, **kwargs)

    def hybrid_forward(self, F, scores, label):
        target = _reshape_like(F, F.one_hot(label, 3, on_value=0.9, off_value=0.05), scores)
        loss = _apply_weighting(F, -F.log_softmax(scores), self._weight, target)
        return F.sum(loss, axis=self._batch_axis, exclude=True)


class FromNumPy(mx.init.Initializer):
    def _init_weight(self, name, weight):
        weight[:] = np.random.RandomState(weight.size).normal(0, 0.3, weight.shape)


def main(options):
    random = np.random.RandomState(0)
    labels = random.randint(0, 3, 32).astype(np.int)
    images = (random.rand(32, 6, 6, 1) * 80 * (1 + labels[:, None, None, None])).astype(np.uint8)
    prepare = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.3, 0.2)])
    dataset = gluon.data.ArrayDataset(nd.array(images, dtype="uint8"), labels)
    loader = gluon.data.DataLoader(dataset.transform_first(prepare), batch_size=16, num_workers=1)

    ctx = [mx.gpu(i) for i in range(mx.context.num_gpus())] or [mx.cpu(0), mx.cpu(1)]
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Conv2D(4, 3, activation="relu"), Residual(4), nn.MaxPool2D(2))
        net.add(nn.Flatten(), nn.Dense(3))
    net.initialize(FromNumPy(), ctx=ctx)
    net.hybridize(static_alloc=True, static_shape=True)
    for parameter in net.collect_params(".*beta|.*gamma|.*bias").values():
        parameter.wd_mult = 0.0

    schedule = mx.lr_scheduler.MultiFactorScheduler([3], factor=0.5, base_lr=0.02)
    settings = {"learning_rate": 0.02, "momentum": 0.9, "wd": 1e-2, "lr_scheduler": schedule}
    trainer = gluon.Trainer(net.collect_params(), "sgd", settings)
    criterion, accuracy = SmoothedLoss(), mx.metric.Accuracy()
    for epoch in range(options.epochs):
        accuracy.reset()
        total = 0
        for batch in loader:
            data, label = (gluon.utils.split_and_load(x, ctx_list=ctx, batch_axis=0) for x in batch)
            with autograd.record():
                outputs = [net(x) for x in data]
                losses = [criterion(output, label[i]) for i, output in enumerate(outputs)]
            autograd.backward(losses)
            nd.waitall()  # MXNet's first step otherwise races with BatchNorm's statistics.
            trainer.step(batch[0].shape[0])
            total += sum(loss.mean().asscalar() for loss in losses)
            accuracy.update(label, outputs)
        print("epoch", epoch, "loss", total, *accuracy.get(), "rate", trainer.learning_rate)
    print(*net.collect_params())

    net.export("classifier", epoch=3)
    files = ("classifier-symbol.json", ["data"], "classifier-0003.params")
    served = gluon.SymbolBlock.imports(*files, ctx=mx.cpu())
    print("imported", *nd.softmax(served(data[0]))[0].asnumpy())

    symbol, arguments, auxiliary = mx.model.load_checkpoint("classifier", 3)
    module = mx.mod.Module(symbol, context=mx.cpu(), label_names=None)
    module.bind(for_training=False, data_shapes=[("data", (3, 1, 6, 6))])
    module.set_params(arguments, auxiliary, allow_missing=True)
    scores = module.predict(mx.io.NDArrayIter(data[0], batch_size=3))
    print("module", scores.shape, *scores.argmax(axis=1).asnumpy())


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=3)
    main(parser.parse_args())
