"""MiniLM sentence embeddings: export them for any batch and length, and compare sentences.

The weights are sentence-transformers/all-MiniLM-L6-v2 on Hugging Face, under Apache 2.0.
"""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import mlarr_runtime
from mlarr import aot, np, npx
from mlarr.contrib import quant
from mlarr.gluon import HybridBlock, Parameter, nn

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
VOCABULARY, POSITIONS, WIDTH, HEADS, LAYERS = 30522, 512, 384, 12, 6
EPSILON = 1e-12

SENTENCES = (
    "A man is playing a guitar.",
    "The central bank raised interest rates again.",
    "Someone strums an instrument on stage.",
    "Borrowing money has become more expensive.",
)

# From the names in the file to those of the blocks below.
RENAMINGS = (
    (r"^encoder\.layer", "layers"),
    (r"^embeddings\.(\w+)_embeddings\.weight", r"\1_table"),
    (r"(embeddings|\.attention\.output|\.output)\.LayerNorm\.weight", r"\1.norm.gamma"),
    (r"(embeddings|\.attention\.output|\.output)\.LayerNorm\.bias", r"\1.norm.beta"),
    (r"^embeddings\.", ""),
    (r"attention\.self\.", ""),
    (r"attention\.output", "attended"),
    (r"intermediate\.dense", "intermediate"),
)


class Residual(HybridBlock):
    """Projects a branch, adds what it branched from, and normalizes."""

    def __init__(self) -> None:
        super().__init__()
        self.dense = nn.Dense(WIDTH, flatten=False)
        self.norm = nn.LayerNorm(epsilon=EPSILON)

    def forward(self, branch: np.ndarray, x: np.ndarray) -> np.ndarray:
        return self.norm(self.dense(branch) + x)


class EncoderLayer(HybridBlock):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Dense(WIDTH, flatten=False) for _ in range(3))
        self.attended = Residual()
        self.intermediate = nn.Dense(4 * WIDTH, flatten=False)
        self.gelu = nn.GELU()
        self.output = Residual()

    def forward(self, x: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        by_head = (*x.shape[:2], HEADS, WIDTH // HEADS)
        query, key, value = (
            project(x).reshape(by_head).swapaxes(1, 2)
            for project in (self.query, self.key, self.value)
        )
        scores = query @ key.swapaxes(2, 3) * (WIDTH // HEADS) ** -0.5 + penalty
        mixed = (npx.softmax(scores) @ value).swapaxes(1, 2).reshape(x.shape)
        x = self.attended(mixed, x)
        return self.output(self.gelu(self.intermediate(x)), x)


class MiniLM(HybridBlock):
    """From tokens, and a mask that is 0 on padding, to a unit vector for each sentence."""

    def __init__(self) -> None:
        super().__init__()
        self.word_table = Parameter("word_table", shape=(VOCABULARY, WIDTH))
        self.position_table = Parameter("position_table", shape=(POSITIONS, WIDTH))
        self.token_type_table = Parameter("token_type_table", shape=(2, WIDTH))
        self.norm = nn.LayerNorm(epsilon=EPSILON)
        self.layers = nn.HybridSequential()
        self.layers.add(*(EncoderLayer() for _ in range(LAYERS)))

    def forward(self, tokens: np.ndarray, mask: np.ndarray) -> np.ndarray:
        words = npx.embedding(tokens, self.word_table.data())
        places = self.position_table.data() + self.token_type_table.data()[0]
        x = self.norm(words + places[: tokens.shape[1]])
        weights = mask.astype("float32")
        penalty = (weights[:, None, None, :] - 1) * 1e30
        for layer in self.layers:
            x = layer(x, penalty)
        total = (x * weights[:, :, None]).sum(axis=1)
        return total / np.maximum(np.linalg.norm(total, axis=1, keepdims=True), EPSILON)


def gluon_name(name: str) -> str:
    for pattern, replacement in RENAMINGS:
        name = re.sub(pattern, replacement, name)
    return name


def pretrained() -> MiniLM:
    saved: Any = npx.load(hf_hub_download(REPOSITORY, "model.safetensors"))
    net = MiniLM()
    net.load_dict({gluon_name(name): array for name, array in saved.items()}, ignore_extra=True)
    return net


def quantized() -> HybridBlock:
    """With int8 weights. Each token gets its own scales, so the batch only shows the dtypes."""
    return quant.quantize_net(pretrained(), calib_data=[[np.ones((2, 8), "int64")] * 2])


def export(net: HybridBlock, path: Path, **options: Any) -> None:
    example, axes = np.zeros((2, 8), "int64"), {0: "batch", 1: "length"}
    dynamic_axes: Any = {"tokens": axes, "mask": axes}
    inputs = dict.fromkeys(dynamic_axes, example)
    aot.export(net, inputs, path, dynamic_axes, output_names=["embeddings"], **options)


def tokenize(sentences: Sequence[str]) -> dict[str, numpy.ndarray[Any, Any]]:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    encoded = tokenizer.compile().encode_batch(list(sentences))
    tokens = numpy.array([each.ids for each in encoded])
    mask = numpy.array([each.attention_mask for each in encoded])
    # The tokenizer pads to a fixed length, and the artifact takes any.
    longest = mask.sum(axis=1).max()
    return {"tokens": tokens[:, :longest], "mask": mask[:, :longest]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--output", type=Path, default=Path("minilm.mlarr"))
    parser.add_argument("--int8", action="store_true", help="quantize, for a quarter of the size")
    options = parser.parse_args()
    if len(options.sentences) < 2:
        parser.error("give at least two sentences")

    export(quantized() if options.int8 else pretrained(), options.output, progress=print)
    embeddings = mlarr_runtime.load(options.output)(**tokenize(options.sentences))
    similarities = embeddings @ embeddings.T
    numpy.fill_diagonal(similarities, -numpy.inf)
    for sentence, row in zip(options.sentences, similarities, strict=True):
        print(f"{row.max():5.2f}  {sentence}  ~  {options.sentences[row.argmax()]}")


if __name__ == "__main__":
    main()
