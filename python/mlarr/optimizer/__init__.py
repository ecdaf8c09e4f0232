"""Rules that update parameters from their gradients."""

from mlarr.optimizer import contrib
from mlarr.optimizer._adaptive import (
    FTML,
    AdaBelief,
    AdaDelta,
    AdaGrad,
    Adam,
    Adamax,
    AdamW,
    Ftrl,
    Nadam,
    RMSProp,
)
from mlarr.optimizer._base import Optimizer, create, register
from mlarr.optimizer._descent import DCASGD, NAG, SGD, SGLD, Signum, Test, ccSGD
from mlarr.optimizer._layerwise import LAMB, LANS, LARS, LBSGD
from mlarr.optimizer._updater import Updater, get_updater
from mlarr.optimizer.contrib import GroupAdaGrad

__all__ = [
    "DCASGD",
    "FTML",
    "LAMB",
    "LANS",
    "LARS",
    "LBSGD",
    "NAG",
    "SGD",
    "SGLD",
    "AdaBelief",
    "AdaDelta",
    "AdaGrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Ftrl",
    "GroupAdaGrad",
    "Nadam",
    "Optimizer",
    "RMSProp",
    "Signum",
    "Test",
    "Updater",
    "ccSGD",
    "contrib",
    "create",
    "get_updater",
    "register",
]
