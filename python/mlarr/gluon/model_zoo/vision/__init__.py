"""Image classifiers. A function that makes one takes `pretrained`, `device` and `root`, and then
the keywords of its class."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from mlarr._core.arguments import check_choice
from mlarr.gluon.model_zoo.vision._branching import DENSENETS, DenseNet, Inception3
from mlarr.gluon.model_zoo.vision._mobile import MobileNet, MobileNetV2, SqueezeNet
from mlarr.gluon.model_zoo.vision._parts import Classifier, build
from mlarr.gluon.model_zoo.vision._plain import VGG, VGG_STAGES, VGG_WIDTHS, AlexNet
from mlarr.gluon.model_zoo.vision._resnet import STAGES, ResNet


def get_resnet(version: int, num_layers: int, *args: Any, **kwargs: Any) -> ResNet:
    return build(f"resnet{num_layers}_v{version}", ResNet, (version, num_layers), *args, **kwargs)


def get_vgg(num_layers: int, *args: Any, **kwargs: Any) -> VGG:
    check_choice(num_layers, VGG_STAGES, "get_vgg", "num_layers")
    name = f"vgg{num_layers}{'_bn' if kwargs.get('batch_norm') else ''}"
    return build(name, VGG, (VGG_STAGES[num_layers], VGG_WIDTHS), *args, **kwargs)


def get_mobilenet(multiplier: float, *args: Any, **kwargs: Any) -> MobileNet:
    return build(f"mobilenet{float(multiplier)}", MobileNet, (multiplier,), *args, **kwargs)


def get_mobilenet_v2(multiplier: float, *args: Any, **kwargs: Any) -> MobileNetV2:
    return build(f"mobilenetv2_{float(multiplier)}", MobileNetV2, (multiplier,), *args, **kwargs)


_MULTIPLIERS = (0.25, 0.5, 0.75, 1.0)
_FIXED = {
    "alexnet": (AlexNet, ()),
    "inceptionv3": (Inception3, ()),
    **{f"squeezenet{version}": (SqueezeNet, (version,)) for version in ("1.0", "1.1")},
    **{f"densenet{depth}": (DenseNet, arguments) for depth, arguments in DENSENETS.items()},
}
_MODELS: dict[str, Callable[..., Classifier]] = {
    **{name: functools.partial(build, name, *each) for name, each in _FIXED.items()},
    **{f"resnet{n}_v{v}": functools.partial(get_resnet, v, n) for v in (1, 2) for n in STAGES},
    **{f"vgg{n}": functools.partial(get_vgg, n) for n in VGG_STAGES},
    **{f"vgg{n}_bn": functools.partial(get_vgg, n, batch_norm=True) for n in VGG_STAGES},
    **{f"mobilenet{m}": functools.partial(get_mobilenet, m) for m in _MULTIPLIERS},
    **{f"mobilenetv2_{m}": functools.partial(get_mobilenet_v2, m) for m in _MULTIPLIERS},
}
_FUNCTIONS = {
    name.replace(".", "_").replace("netv", "net_v").replace("onv", "on_v"): function
    for name, function in _MODELS.items()
}
globals().update(_FUNCTIONS)
__all__ = ["VGG", "AlexNet", "DenseNet", "Inception3", "MobileNet", "MobileNetV2", "ResNet"]
__all__ += ["SqueezeNet", "get_mobilenet", "get_mobilenet_v2", "get_model", "get_resnet", "get_vgg"]
__all__ += list(_FUNCTIONS)


def get_model(name: str, **kwargs: Any) -> Classifier:
    """The network of a name such as "resnet50_v2" or "mobilenet0.5"."""
    check_choice(name.lower(), _MODELS, "get_model", "name")
    return _MODELS[name.lower()](**kwargs)
