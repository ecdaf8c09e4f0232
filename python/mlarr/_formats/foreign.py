"""Says what a file is when it is not what was expected."""

import re

START_SIZE = 256

_COMPRESSED = "it is compressed with {}; unpack it first"
_KINDS = (
    (rb"\Z", "it is empty"),
    (
        rb"version https://git-lfs",
        "it is a Git LFS pointer, not the file itself; run `git lfs pull`",
    ),
    (
        rb"(\xef\xbb\xbf)?\s*<(?i:!doctype|html|head|body|\?xml|error)",
        "it is a web page, probably from a download that failed",
    ),
    (rb"\x1f\x8b", _COMPRESSED.format("gzip")),
    (rb"BZh[1-9]", _COMPRESSED.format("bzip2")),
    (rb"\xfd7zXZ", _COMPRESSED.format("xz")),
    (rb"\x28\xb5\x2f\xfd", _COMPRESSED.format("zstd")),
    (rb"\x80[\x02-\x05]|\([dl]p[01]\n", "it is a Python pickle, which mlarr never loads"),
    (rb"\x89HDF", "it is an HDF5 file"),
    (rb"GGUF", "it is a GGUF file"),
    (rb"\x0a\x23\xd7\xce", "it is a RecordIO file"),
    (rb'(?s)\s*\{.*"nodes"', "it is a symbol file, which holds a graph but no arrays"),
    (rb'\s*[\[{]\s*["\[{]', "it is JSON text"),
    (rb"\0{16}", "it starts with zeros, as a download or a save that was cut short may"),
)


def recognize(start: bytes) -> str | None:
    """What kind of file begins with these `START_SIZE` bytes, if it is a well-known one."""
    return next((kind for pattern, kind in _KINDS if re.match(pattern, start)), None)


def describe(start: bytes) -> str:
    return recognize(start) or (
        f"it is neither a .params, safetensors, .npz nor .npy file; it starts with {start[:16]!r}"
    )
