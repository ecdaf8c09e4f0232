"""Runs in the peers' Python: PyTorch's answers for the example models, and their ONNX files.

usage: artifact_references.py MODEL FOLDER. For each inputs-N.npz there, it writes expected-N.npy.
"""

import shutil
import sys
from pathlib import Path
from typing import Any

import numpy
import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional


class ResNet18(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.saved = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))

    def layer(self, x: Any, convolution: str, norm: str, stride: int = 1) -> Any:
        weight = self.saved[f"{convolution}.weight"]
        x = functional.conv2d(x, weight, stride=stride, padding=int(weight.shape[2]) // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(self.saved[f"{norm}.{part}"] for part in parts))

    def forward(self, images: Any) -> Any:
        x = functional.max_pool2d(self.layer(images, "conv1", "bn1", 2).relu(), 3, 2, 1)
        for name in (f"layer{stage}.{block}" for stage in range(1, 5) for block in range(2)):
            stride = 2 if f"{name}.downsample.0.weight" in self.saved else 1
            y = self.layer(x, f"{name}.conv1", f"{name}.bn1", stride).relu()
            if stride == 2:
                x = self.layer(x, f"{name}.downsample.0", f"{name}.downsample.1", 2)
            x = (self.layer(y, f"{name}.conv2", f"{name}.bn2") + x).relu()
        pooled = functional.adaptive_avg_pool2d(x, 1).flatten(1)
        return functional.linear(pooled, self.saved["fc.weight"], self.saved["fc.bias"])


def resnet18(onnx_path: Path) -> Any:
    net, example = ResNet18().eval(), torch.zeros(1, 3, 224, 224)
    names = {"input_names": ["images"], "dynamic_axes": {"images": {0: "batch"}}}
    torch.onnx.export(net, (example,), onnx_path, dynamo=False, **names)
    return net


def minilm(onnx_path: Path) -> Any:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), onnx_path)
    transformers.logging.disable_progress_bar()
    net = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")

    def embed(tokens: Any, mask: Any) -> Any:
        states = net(input_ids=tokens, attention_mask=mask).last_hidden_state
        return functional.normalize((states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))

    return embed


def main(name: str, folder: Path) -> None:
    model = {"resnet18": resnet18, "minilm": minilm}[name](folder / "model.onnx")
    for path in folder.glob("inputs-*.npz"):
        inputs = {key: torch.from_numpy(array) for key, array in numpy.load(path).items()}
        with torch.no_grad():
            numpy.save(folder / path.stem.replace("inputs", "expected"), model(**inputs).numpy())


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
