"""The test device reports what would go wrong, perhaps silently, on a GPU."""

import ctypes
import shutil

import numpy
import pytest
from emulation import LIBRARY, Driver, DriverError
from raw_kernels import TEMPLATE, current, launch, load, run

POISON = 0x7FFF7FFF
EMPTY = TEMPLATE.format(body="", declarations="")
TILE = ".shared .align 16 .b8 tile[256]; .shared .align 4 .b8 other[4];"
MY_WORD = "mov.u32 %r0, tile; mad.lo.u32 %r1, %t, 4, %r0;"
NEIGHBOURS_WORD = "xor.b32 %r2, %t, 1; mad.lo.u32 %r2, %r2, 4, %r0;"
WRITE, READ = "st.shared.u32 [%r1], %t;", "ld.shared.u32 %r3, [%r2];"
COPY = "cp.async.ca.shared.global [%r1], [%in], 4; cp.async.commit_group;"

FAULTS = {
    "unknown instruction": ("frobnicate.u32 %r0, %r1;", "INVALID_PTX: line 16.*frobnicate"),
    "unknown modifier": ("add.sideways.u32 %r0, %r1, 1;", "INVALID_PTX.*add.sideways"),
    "unknown register": ("mov.u32 %r99, 0;", "INVALID_PTX.*%r99"),
    "missing operand": ("add.u32 %r0, %r1;", "INVALID_PTX.*operands"),
    "unresolved call": ("call.uni missing, ();", "INVALID_PTX.*unresolved.*missing"),
    "past the end": ("st.global.u32 [%mine+4], 0;", "ILLEGAL_ADDRESS.*offset 256.*thread 63"),
    "before the start": ("ld.global.u32 %r0, [%mine+-4];", "ILLEGAL_ADDRESS.*offset -4"),
    "null": ("mov.u64 %d0, 0; ld.u32 %r0, [%d0];", "ILLEGAL_ADDRESS"),
    "misaligned": ("ld.global.v2.u32 {%r0, %r1}, [%mine];", "MISALIGNED.*thread 1,"),
    "past a shared variable": ("ld.shared.u32 %r0, [tile+256];", "ILLEGAL_ADDRESS.*shared"),
    "shared alignment": ("ld.shared.u64 %d0, [other];", "MISALIGNED"),
    "shared as global": ("mov.u64 %d0, tile; ld.u32 %r0, [%d0];", "ILLEGAL_ADDRESS"),
    "past local": (".local .u32 x[2]; st.local.u32 [x+8], 0;", "ILLEGAL_ADDRESS.*local"),
    "exit before a barrier": ("setp.eq.u32 %p0, %t, 5; @%p0 ret; bar.sync 0;", "5 has exited"),
    "two barriers": (
        "setp.lt.u32 %p0, %t, 32; @%p0 bar.sync 0; @!%p0 bar.sync 0;",
        "divergent barrier.*another",
    ),
    "divergent shuffle": (
        "setp.ne.u32 %p0, %t, 5; @%p0 shfl.sync.bfly.b32 %r0, %t, 1, 31, -1; bar.sync 0;",
        "divergent warp",
    ),
    "outside the mask": ("shfl.sync.bfly.b32 %r0, %t, 1, 31, 3;", "member mask"),
    "part of a warp": (
        "setp.eq.u32 %p0, %t, 5; @%p0 ret; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [tile];",
        "all 32 lanes",
    ),
    "read after write": (MY_WORD + NEIGHBOURS_WORD + WRITE + READ, "race"),
    "write after read": (
        MY_WORD + NEIGHBOURS_WORD + WRITE + "bar.sync 0;" + READ + WRITE,
        "race",
    ),
    "barrier before the wait": (
        MY_WORD + NEIGHBOURS_WORD + COPY + "bar.sync 0; cp.async.wait_group 0;" + READ,
        "race",
    ),
    "endless loop": ("again: bra again;", "LAUNCH_TIMEOUT"),
    "trap": ("trap;", "LAUNCH_FAILED"),
}


@pytest.mark.parametrize(("body", "message"), FAULTS.values(), ids=FAULTS)
def test_a_kernels_fault_is_reported(emulator, monkeypatch, body, message):
    monkeypatch.setenv("MLARR_TEST_DEVICE_INSTRUCTION_LIMIT", "1000")
    with pytest.raises(DriverError, match=message):
        run(emulator, body, threads=64, declarations=TILE + ".extern .func missing();")


@pytest.mark.parametrize("barrier", ["bar.sync 0;", "bar.warp.sync -1;"])
def test_a_barrier_orders_shared_memory(emulator, barrier):
    body = MY_WORD + NEIGHBOURS_WORD + WRITE + barrier + READ + "st.global.u32 [%mine], %r3;"
    result = run(emulator, body, threads=64, declarations=TILE)
    assert result.tolist() == [t ^ 1 for t in range(64)]


@pytest.mark.parametrize(
    "source",
    [
        "ld.global.u32 %r0, [%out];",
        "ld.shared.u32 %r0, [tile];",
        ".local .u32 x; ld.local.u32 %r0, [x];",
        "mov.b32 %r0, %r9;",
    ],
)
def test_fresh_memory_is_poisoned(emulator, source):
    assert run(emulator, source + "st.global.u32 [%out], %r0;", declarations=TILE) == POISON


def test_an_asynchronous_copy_arrives_at_its_wait(emulator):
    look = "ld.shared.v2.u32 {{%r4, %r5}}, [tile]; st.global.v2.u32 [%out+{}], {{%r4, %r5}};".format
    body = (
        MY_WORD + COPY + "cp.async.ca.shared.global [%r1+4], [%in], 4, 1; cp.async.commit_group;"
        + look(0) + "cp.async.wait_group 1;" + look(8) + "cp.async.wait_all;" + look(16)
    )  # fmt: skip
    result = run(emulator, body, [0x1234], shape=(3, 2), declarations=TILE)
    assert result.tolist() == [[POISON, POISON], [0x1234, POISON], [0x1234, 0x34]]


@pytest.mark.parametrize(("backward", "last"), [("0", 63), ("1", 0)])
def test_threads_run_in_either_order(emulator, monkeypatch, backward, last):
    monkeypatch.setenv("MLARR_TEST_DEVICE_BACKWARD", backward)
    assert run(emulator, "st.global.u32 [%out], %t;", threads=64, shape=1) == last


@pytest.mark.parametrize(("stride", "conflicts"), [(0, 0), (4, 0), (8, 1), (128, 31), (132, 0)])
def test_bank_conflicts_are_counted(emulator, monkeypatch, stride, conflicts):
    monkeypatch.setenv("MLARR_TEST_DEVICE_COUNT_CONFLICTS", "1")
    before = emulator.counters().bank_conflicts
    body = f"mov.u32 %r0, tile; mad.lo.u32 %r0, %t, {stride}, %r0; ld.shared.u32 %r1, [%r0];"
    run(emulator, body, threads=32, declarations=".shared .u32 tile[1056];")
    assert emulator.counters().bank_conflicts - before == conflicts


@pytest.mark.parametrize(
    "sizes",
    [
        {"grid": (0, 1, 1)},
        {"grid": (1, 65536, 1)},
        {"block": (64, 32, 1)},
        {"block": (1, 1, 65)},
        {"shared": 48 * 1024 + 1},
    ],
)
def test_a_launch_past_the_limits_is_refused(emulator, sizes):
    with current(emulator), pytest.raises(DriverError, match="INVALID_VALUE"):
        launch(emulator, load(emulator, EMPTY), **sizes)


def test_more_shared_memory_must_be_asked_for(emulator):
    with current(emulator):
        kernel = load(emulator, EMPTY)
        emulator("cuFuncSetAttribute", kernel, 8, 163 * 1024)
        launch(emulator, kernel, shared=163 * 1024)
        with pytest.raises(DriverError, match="INVALID_VALUE"):
            emulator("cuFuncSetAttribute", kernel, 8, 164 * 1024)
    with pytest.raises(DriverError, match="too much shared"):
        run(emulator, "mov.u32 %r0, x;", declarations=".shared .b8 x[49153];")


def test_contexts_keep_their_kernels_and_memory_apart(emulator):
    with pytest.raises(DriverError, match="INVALID_CONTEXT"):
        emulator.get("cuMemAlloc_v2", 8)
    store = TEMPLATE.format(body="st.global.u32 [%out], 0;", declarations="")
    with current(emulator, 1):
        kernel, memory = load(emulator, store), emulator.get("cuMemAlloc_v2", 8)
    with current(emulator, 0):
        with pytest.raises(DriverError, match="INVALID_HANDLE"):
            launch(emulator, kernel)
        launch(emulator, load(emulator, store), (0, memory))
        # The fault shows at the next call, and stays.
        for function in ("cuStreamSynchronize", "cuMemFree_v2"):
            with pytest.raises(DriverError, match=r"ILLEGAL_ADDRESS.*belongs to device 1"):
                emulator(function, 0)
    with current(emulator, 1):
        emulator("cuMemFree_v2", memory)
    with pytest.raises(DriverError):
        emulator("mlarrTestDeviceClearFaults")


def test_copies_are_checked_and_downloads_need_a_wait(emulator):
    host = numpy.zeros(2, "uint32")
    with current(emulator):
        memory = emulator.get("cuMemAlloc_v2", 4)
        with pytest.raises(DriverError, match=r"INVALID_VALUE.*bounds"):
            emulator("cuMemcpyHtoDAsync_v2", memory, host.ctypes.data, 8, None)
        emulator("cuMemcpyDtoHAsync_v2", host.ctypes.data, memory, 4, None)
        assert host[0] == 0
        emulator("cuStreamSynchronize", None)
        assert host[0] == POISON
        emulator("cuMemFree_v2", memory)
        with pytest.raises(DriverError, match="freed"):
            emulator("cuMemcpyHtoDAsync_v2", memory, host.ctypes.data, 4, None)


def test_settings_shape_the_devices(tmp_path, monkeypatch):
    driver = Driver(shutil.copy(LIBRARY, tmp_path))
    with pytest.raises(DriverError, match="NOT_INITIALIZED"):
        driver.get("cuDeviceGetCount")
    monkeypatch.setenv("MLARR_TEST_DEVICE_COUNT", "0")
    with pytest.raises(DriverError, match="NO_DEVICE"):
        driver("cuInit", 0)
    for name, value in {"COUNT": "3", "MEMORY_MB": "1", "CAPABILITY": "86"}.items():
        monkeypatch.setenv(f"MLARR_TEST_DEVICE_{name}", value)
    driver("cuInit", 0)
    assert driver.get("cuDeviceGetCount") == 3
    assert [driver.get("cuDeviceGetAttribute", each, 2) for each in (75, 76)] == [8, 6]
    with pytest.raises(DriverError, match="INVALID_DEVICE"):
        driver.get("cuDeviceGet", 3)
    with current(driver):
        driver.get("cuMemAlloc_v2", 2**20 - 8)
        assert driver.get("cuMemGetInfo_v2", ctypes.byref(ctypes.c_size_t())) == 8
        with pytest.raises(DriverError, match="OUT_OF_MEMORY"):
            driver.get("cuMemAlloc_v2", 9)
        with pytest.raises(DriverError, match=r"INVALID_PTX.*sm_90"):
            load(driver, EMPTY.replace("sm_80", "sm_90"))
