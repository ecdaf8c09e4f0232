"""One row for each public op. test_op_table.py runs the same checks on every row.

Each module here but `rows` has a list `CASES`:

    OpCase("np.log", numpy.log, [call(positive(3, 4)), call(special())], grad_order=2)
    OpCase("np.sum", numpy.sum, [call(values(2, 3), axis=1)], dtypes=NUMBERS)

A row's calls are checked in each of its dtypes against the reference; its first calls also under
`jit`, with static and with symbolic sizes, and against finite differences. Every distinct kernel
costs a compile, so list a dtype or a call only if it can fail in a way of its own.

An op that rows cannot describe (it draws random numbers, say) is named in its module's
`TESTED_ELSEWHERE = {"np.random.normal": "test_random.py"}`, and that file must use it.
"""

import importlib
import pkgutil

_MODULES = [
    importlib.import_module(f"{__name__}.{module.name}")
    for module in pkgutil.iter_modules(__path__)
]
CASES = [case for module in _MODULES for case in getattr(module, "CASES", ())]
TESTED_ELSEWHERE = {
    name: file
    for module in _MODULES
    for name, file in getattr(module, "TESTED_ELSEWHERE", {}).items()
}
