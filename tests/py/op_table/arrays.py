"""Copies, and the functions around arrays that compute nothing."""

import numpy

from op_table.rows import OpCase, call, special, values

CASES = [
    OpCase("np.copy", numpy.copy, [call(values(2, 3)), call(special()), call(values(0))]),
    OpCase("np.conj", numpy.copy, [call(values(2, 3))], aliases=("np.conjugate",)),
]

_NAMES_BY_FILE = {
    "test_ndarray.py": """np.astype np.can_cast np.finfo np.iinfo np.min_scalar_type np.ndim
        np.promote_types np.result_type np.shape np.size np.get_printoptions np.printoptions
        np.set_printoptions
        npx.is_np_array npx.is_np_default_dtype npx.is_np_shape npx.np_array npx.np_shape
        npx.reset_np npx.set_np npx.use_np npx.use_np_array npx.use_np_shape npx.waitall
        npx.cpu npx.cpu_pinned npx.current_context npx.current_device npx.gpu npx.num_gpus""",
    "test_interchange.py": """np.from_dlpack np.may_share_memory np.shares_memory npx.from_dlpack
        npx.from_numpy npx.to_dlpack_for_read npx.to_dlpack_for_write""",
    "gpu/test_gpu_arrays.py": "npx.allow_tf32",
    "gpu/test_gpu_failures.py": "npx.gpu_memory_info",
    "test_files.py": "np.genfromtxt npx.load npx.save npx.savez",
}
TESTED_ELSEWHERE = {name: file for file, names in _NAMES_BY_FILE.items() for name in names.split()}
