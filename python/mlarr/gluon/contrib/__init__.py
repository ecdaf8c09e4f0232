"""The names under which MXNet 1 offered its newer layers."""

from mlarr.gluon.contrib import cnn, nn, rnn

__all__ = ["cnn", "nn", "rnn"]
