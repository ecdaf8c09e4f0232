"""Run in this folder by MXNet 1.9.1 and 2.0.0b1: saves a small net's parameters and its output."""

import numpy


def make_net(gluon):
    net = gluon.nn.HybridSequential()
    net.add(
        gluon.nn.Conv1D(4, 2, activation="tanh"),
        gluon.nn.BatchNorm(),
        gluon.nn.GroupNorm(2),
        gluon.rnn.LSTM(2, num_layers=2, layout="NTC", bidirectional=True),
        gluon.rnn.GRU(2),
    )
    return net


def make_input():
    return numpy.sin(numpy.arange(24, dtype="float32")).reshape(2, 3, 4)


if __name__ == "__main__":
    import mxnet

    version = mxnet.__version__[0]
    if version == "2":
        mxnet.npx.set_np()
    array = mxnet.np.array if version == "2" else mxnet.nd.array
    net, random = make_net(mxnet.gluon), numpy.random.RandomState(0)
    net.initialize()
    net(array(make_input()))
    for name, parameter in net.collect_params().items():
        parameter.set_data(array(random.uniform(0.5 if "var" in name else -1, 1, parameter.shape)))
    net.save_parameters(f"mxnet{version}.params")
    numpy.savetxt(f"mxnet{version}.txt", net(array(make_input())).asnumpy().ravel(), "%.7f")
