import gc
import signal

import pytest
from emulation import LIBRARY, Driver


def pytest_addoption(parser):
    parser.addoption(
        "--large", action="store_true", help="also run the tests that need 20 GiB or many minutes"
    )
    parser.addoption(
        "--device",
        choices=("cpu", "emulated", "gpu"),
        default="cpu",
        help="where the op table runs. With gpu, the GPU tests use real hardware too",
    )


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and its children would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "large: runs only with --large")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--large"):
        for item in items:
            if item.get_closest_marker("large"):
                item.add_marker(pytest.mark.skip(reason="needs --large"))


@pytest.fixture
def live_bytes():
    """Reads the bytes that arrays hold, while Python's collector is off.

    The count covers the process. The collector would change it at any moment, by freeing what
    earlier tests left in cycles, and would hide the cycles of this one.
    """
    from mlarr import profiler

    gc.disable()
    yield lambda device=None: profiler.memory(device)["live_bytes"]
    gc.enable()


@pytest.fixture
def emulator(request, monkeypatch):
    """Makes the test device the driver of this process and its children."""
    if request.config.getoption("--device") == "gpu":
        pytest.skip("needs the test device")
    monkeypatch.setenv("MLARR_CUDA_DRIVER", str(LIBRARY))
    # Each buffer is then an allocation of its own size, whose bounds the device checks.
    monkeypatch.setenv("MLARR_GPU_POOL_LIMIT_MB", "0")
    driver = Driver()
    driver("cuInit", 0)
    yield driver
    # Fails the test whose kernel had a fault, and not those after it.
    driver("mlarrTestDeviceClearFaults")


@pytest.fixture
def gpu(request):
    """gpu(0): the test device, or real hardware with --device=gpu."""
    import mlarr

    if request.config.getoption("--device") != "gpu":
        request.getfixturevalue("emulator")
    return mlarr.gpu(0)


@pytest.fixture
def chosen_device(request):
    """Runs a test on the device that --device names."""
    if request.config.getoption("--device") == "cpu":
        yield
    else:
        with request.getfixturevalue("gpu"):
            yield
