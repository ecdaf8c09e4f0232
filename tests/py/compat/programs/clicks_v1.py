"""Sparse logistic regression for MXNet 1.x: a libsvm file, a symbol, an executor and a store."""

import mxnet as mx
import numpy as np

FEATURES, BATCH = 50, 8

random = np.random.RandomState(0)
with open("clicks.libsvm", "w") as file:
    for _ in range(20):
        features = np.sort(random.choice(FEATURES, 4, replace=False))
        print(int(features.sum() > 100), *(f"{i}:1" for i in features), file=file)
examples = mx.io.LibSVMIter(data_libsvm="clicks.libsvm", data_shape=(FEATURES,), batch_size=BATCH)

data = mx.sym.Variable("data", stype="csr")
weight = mx.sym.Variable("weight", stype="row_sparse", shape=(FEATURES, 1))
scores = mx.sym.broadcast_add(mx.sym.sparse.dot(data, weight), mx.sym.Variable("bias", shape=(1,)))
model = mx.sym.LogisticRegressionOutput(scores, mx.sym.Variable("label"), name="click")
requests = {"data": "null", "label": "null", "weight": "write", "bias": "write"}
executor = model.simple_bind(mx.cpu(), requests, data=(BATCH, FEATURES), label=(BATCH, 1))
arguments, gradients = executor.arg_dict, executor.grad_dict

store = mx.kv.create("local")
store.init("weight", mx.nd.full((FEATURES, 1), 0.1).tostype("row_sparse"))
store.init("bias", mx.nd.zeros(1))
store.set_optimizer(mx.optimizer.SGD(learning_rate=1.0, momentum=0.5, rescale_grad=1 / BATCH))
error = mx.metric.create("mse")
for epoch in range(3):
    for batch in examples:
        label = batch.label[0].reshape((-1, 1))
        store.row_sparse_pull("weight", out=arguments["weight"], row_ids=batch.data[0].indices)
        store.pull("bias", out=arguments["bias"])
        executor.forward(is_train=True, data=batch.data[0], label=label)
        executor.backward()
        store.push(["weight", "bias"], [gradients["weight"], gradients["bias"]])
        error.update([label], executor.outputs)
    print("epoch", epoch, *error.get(), gradients["weight"].stype)
    examples.reset()
    error.reset()

store.row_sparse_pull("weight", out=arguments["weight"], row_ids=mx.nd.arange(FEATURES))
mx.nd.waitall()
mx.nd.save("clicks.params", {"arg:weight": arguments["weight"]})
saved = mx.nd.load("clicks.params")["arg:weight"]
print(saved.stype, saved.norm().asscalar())
