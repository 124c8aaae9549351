import pytest


@pytest.fixture(autouse=True)
def _needs_the_compiler():
    pytest.importorskip("ziglang", reason="these tests run the compiler itself")
