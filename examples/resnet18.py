"""ResNet-18 with timm's ImageNet weights: export it for any batch size, and classify images.

The weights are timm/resnet18.a1_in1k on Hugging Face, by Ross Wightman, under Apache 2.0.
"""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy
from huggingface_hub import hf_hub_download

import mlarr_runtime
from mlarr import aot, np, npx
from mlarr.contrib import quant
from mlarr.gluon import HybridBlock, nn

REPOSITORY = "timm/resnet18.a1_in1k"
IMAGE_SIZE = 224


class BasicBlock(HybridBlock):
    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2D(channels, 3, stride, padding=1, use_bias=False)
        self.bn1 = nn.BatchNorm()
        self.conv2 = nn.Conv2D(channels, 3, padding=1, use_bias=False)
        self.bn2 = nn.BatchNorm()
        self.downsample = nn.HybridSequential()
        if stride != 1:
            self.downsample.add(nn.Conv2D(channels, 1, stride, use_bias=False), nn.BatchNorm())

    def forward(self, x: np.ndarray) -> np.ndarray:
        y = npx.relu(self.bn1(self.conv1(x)))
        return npx.relu(self.bn2(self.conv2(y)) + self.downsample(x))


def stage(channels: int, stride: int) -> nn.HybridSequential:
    blocks = nn.HybridSequential()
    blocks.add(BasicBlock(channels, stride), BasicBlock(channels, 1))
    return blocks


class ResNet18(HybridBlock):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2D(64, 7, 2, padding=3, use_bias=False)
        self.bn1 = nn.BatchNorm()
        self.pool = nn.MaxPool2D(3, 2, padding=1)
        self.layer1, self.layer2 = stage(64, 1), stage(128, 2)
        self.layer3, self.layer4 = stage(256, 2), stage(512, 2)
        self.fc = nn.Dense(1000)

    def forward(self, images: np.ndarray) -> np.ndarray:
        x = self.pool(npx.relu(self.bn1(self.conv1(images))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(x.mean(axis=(2, 3)))


def gluon_name(name: str) -> str:
    """PyTorch calls a normalization's gamma and beta its weight and bias."""
    name = re.sub(r"(bn\d|downsample\.1)\.weight$", r"\1.gamma", name)
    return re.sub(r"(bn\d|downsample\.1)\.bias$", r"\1.beta", name)


def pretrained() -> ResNet18:
    saved: Any = npx.load(hf_hub_download(REPOSITORY, "model.safetensors"))
    net = ResNet18()
    net.load_dict({gluon_name(name): array for name, array in saved.items()}, ignore_extra=True)
    return net


def quantized() -> HybridBlock:
    """With int8 weights. Each image gets its own scales, so no calibration data is needed."""
    return quant.quantize_net(pretrained(), data_shapes=[(1, 3, IMAGE_SIZE, IMAGE_SIZE)])


def export(net: HybridBlock, path: Path, **options: Any) -> None:
    example = {"images": np.zeros((1, 3, IMAGE_SIZE, IMAGE_SIZE))}
    aot.export(net, example, path, {"images": {0: "batch"}}, output_names=["logits"], **options)


def read_images(paths: Sequence[Path]) -> numpy.ndarray[Any, Any]:
    """The middle of each image, scaled as in training."""
    from PIL import Image, ImageOps

    size, bicubic = (IMAGE_SIZE, IMAGE_SIZE), Image.Resampling.BICUBIC
    crops = [ImageOps.fit(Image.open(path).convert("RGB"), size, bicubic, 0.025) for path in paths]
    pixels = (numpy.array(crops) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return pixels.transpose(0, 3, 1, 2).astype("float32")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="*", type=Path)
    parser.add_argument("--output", type=Path, default=Path("resnet18.mlarr"))
    parser.add_argument("--int8", action="store_true", help="quantize, for a quarter of the size")
    options = parser.parse_args()

    export(quantized() if options.int8 else pretrained(), options.output, progress=print)
    model = mlarr_runtime.load(options.output)
    print(model)
    if options.images:
        for path, logits in zip(options.images, model(read_images(options.images)), strict=True):
            print(f"{path}: ImageNet classes {numpy.argsort(-logits)[:5].tolist()}, best first")


if __name__ == "__main__":
    main()
