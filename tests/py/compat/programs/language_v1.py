"""A word-level language model with tied weights for MXNet 1.x, which is saved and resumed."""

import math

import mxnet as mx
import numpy as np
from mxnet import autograd, gluon
from mxnet.gluon import nn, rnn

WORDS, WIDTH, BATCH, STEPS = 7, 8, 4, 5


class Model(gluon.Block):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.encoder = nn.Embedding(WORDS, WIDTH)
            self.rnn = rnn.LSTM(WIDTH, 1, input_size=WIDTH)
            self.decoder = nn.Dense(WORDS, in_units=WIDTH, params=self.encoder.params)

    def forward(self, words, state):
        output, state = self.rnn(self.encoder(words), state)
        return self.decoder(output.reshape((-1, WIDTH))), state


def train(model, trainer, text):
    state = model.rnn.begin_state(func=mx.nd.zeros, batch_size=BATCH, ctx=mx.cpu())
    criterion, total = gluon.loss.SoftmaxCrossEntropyLoss(), 0.0
    for start in range(0, text.shape[0] - STEPS, STEPS):
        state = [part.detach() for part in state]
        with autograd.record():
            output, state = model(text[start : start + STEPS], state)
            loss = criterion(output, text[start + 1 : start + STEPS + 1].reshape((-1,)))
            loss.backward()
        gradients = [parameter.grad(mx.cpu()) for parameter in model.collect_params().values()]
        norm = gluon.utils.clip_global_norm(gradients, 2.0)
        trainer.step(BATCH * STEPS)
        total += mx.nd.sum(loss).asscalar()
    print("perplexity", math.exp(total / (BATCH * 3 * STEPS)), "norm", norm)


def trainer_for(model):
    return gluon.Trainer(model.collect_params(), "adam", {"learning_rate": 0.05})


text = mx.nd.array(np.arange(64) ** 2 % WORDS).reshape((BATCH, -1)).T
model = Model(prefix="model_")
model.collect_params().initialize(mx.init.Xavier(), ctx=mx.cpu())
for name, parameter in model.collect_params().items():
    values = np.random.RandomState(len(name)).uniform(-0.5, 0.5, parameter.shape)
    parameter.set_data(mx.nd.array(values))
trainer = trainer_for(model)
train(model, trainer, text)
model.save_parameters("model.params")
trainer.save_states("model.states")
print(*sorted(mx.nd.load("model.params")))

model = Model(prefix="model_")
model.load_parameters("model.params", ctx=mx.cpu())
trainer = trainer_for(model)
trainer.load_states("model.states")
trainer.set_learning_rate(trainer.learning_rate / 2)
train(model, trainer, text)

logits, _ = model(text[:3, :1], model.rnn.begin_state(1))
print("likeliest", *mx.nd.topk(logits, k=2)[-1].asnumpy())
