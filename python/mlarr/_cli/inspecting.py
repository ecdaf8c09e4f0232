"""`mlarr inspect`."""

import argparse
import json
import os
from typing import Any

import mlarr_runtime
from mlarr._cli.support import add_command, readable_size, show


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "inspect", inspect)
    parser.add_argument("artifact", metavar="ARTIFACT")
    parser.add_argument("--json", action="store_true", help="print the whole manifest")


def inspect(options: argparse.Namespace) -> None:
    """Check an artifact and describe it, without loading any of its code."""
    manifest = mlarr_runtime.inspect(options.artifact)
    if options.json:
        print(json.dumps(manifest, indent=2))
        return
    size = readable_size(os.path.getsize(options.artifact))
    show(f"{options.artifact}: {size}, checksums right, from {manifest.get('producer', '?')}")
    for entry in manifest["entries"]:
        show(f"entry {entry['name']}")
        for role in ("input", "output"):
            for tensor in entry[f"{role}s"]:
                show(f"  {role:8}{_describe(tensor)}")
        if entry["reads"] or entry["writes"]:
            show(f"  state   reads {len(entry['reads'])}, writes {len(entry['writes'])}")
        targets = ", ".join(code["target"] for code in entry["code"])
        show(f"  code    {targets}" + ("; also IR, for retargeting" if "ir" in entry else ""))
    extents = {(weight["offset"], weight["bytes"]) for weight in manifest["weights"]}
    show(f"weights   {len(extents)} tensors, {readable_size(sum(size for _, size in extents))}")
    for tensor in manifest["state"]:
        show(f"state     {_describe(tensor)}")


def _describe(tensor: dict[str, Any]) -> str:
    storage = tensor.get("storage", "default")
    return str(mlarr_runtime.TensorSpec(tensor["name"], tensor["dtype"], tensor["shape"], storage))
