import pytest


def pytest_addoption(parser):
    parser.addoption("--large", action="store_true", help="also run the tests that need 20 GiB")


def pytest_configure(config):
    config.addinivalue_line("markers", "large: runs only with --large")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--large"):
        for item in items:
            if item.get_closest_marker("large"):
                item.add_marker(pytest.mark.skip(reason="needs --large"))
