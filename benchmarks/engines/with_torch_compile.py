from functools import partial

import torch
from matrices import Host
from workloads import Workload

from engines import Work, with_torch
from engines.with_torch import LAYOUTS, VERSION, comparable

__all__ = ["LAYOUTS", "VERSION", "comparable", "prepare"]

# A function has one compiled form for each shape and layout that it meets.
torch._dynamo.config.recompile_limit = 100


def prepare(workload: Workload, inputs: list[Host], layout: str, device: str) -> Work:
    wrap = partial(torch.compile, fullgraph=True, dynamic=False)
    return with_torch.prepare(workload, inputs, layout, device, wrap)
