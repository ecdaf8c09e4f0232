"""A small attention model for MXNet 2.0, which relies on starting with NumPy's semantics."""

import math

import mxnet as mx
import numpy as onp
from mxnet import autograd, gluon, np, npx
from mxnet.gluon import nn

WORDS, WIDTH, LENGTH = 9, 8, 5


class Encoder(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.positions = gluon.Parameter("positions", shape=(1, LENGTH, WIDTH))
        self.project = nn.Dense(3 * WIDTH, flatten=False, use_bias=False)
        self.norm = nn.LayerNorm()
        self.head = nn.HybridSequential()
        self.head.add(nn.Dense(WIDTH, flatten=False), nn.GELU(), nn.Dense(2))

    def forward(self, words):
        x = self.embedding(words) + self.positions.data(words.device)
        query, key, value = np.split(self.project(x), 3, axis=-1)
        scores = npx.batch_dot(query, key, transpose_b=True) / math.sqrt(WIDTH)
        weights = npx.masked_softmax(scores, np.expand_dims(words > 0, 1))
        return self.head(self.norm(x + npx.batch_dot(weights, value)))


device = mx.gpu() if mx.device.num_gpus() else mx.cpu()
words = onp.random.RandomState(0).randint(0, WORDS, (24, LENGTH)).astype("float32")
loader = gluon.data.DataLoader(gluon.data.ArrayDataset(words, words.argmax(1) % 2), batch_size=8)

net = Encoder()
net.initialize(device=device)
net(np.ones((1, LENGTH)))
for name, parameter in net.collect_params().items():
    values = onp.random.RandomState(len(name)).normal(0, 0.5, parameter.shape)
    parameter.set_data(np.array(values, dtype="float32"))
net.hybridize()
print(*net.collect_params(), type(net.positions.data()).__name__)

optimizer = mx.optimizer.Adam(learning_rate=0.02, clip_gradient=1.0)
trainer = gluon.Trainer(net.collect_params(), optimizer)
criterion, accuracy = gluon.loss.SoftmaxCELoss(), gluon.metric.Accuracy()
for epoch in range(3):
    accuracy.reset()
    for batch, labels in loader:
        with autograd.record():
            logits = net(batch.to_device(device))
            loss = criterion(logits, labels).mean()
        loss.backward()
        trainer.step(1)
        accuracy.update(labels, logits)
    print("epoch", epoch, loss.item(), loss.shape, *accuracy.get())

net.save_parameters("encoder.params")
again = Encoder()
again.load_parameters("encoder.params", device=device)
graph, weights = net.export("encoder")
served = gluon.SymbolBlock.imports(graph, "data", weights)
print("loaded", *again(batch)[0].tolist(), "imported", *served(batch)[0].tolist())
