"""pytest's `device` fixture. pytest loads this in every project, so it imports nothing until it is used."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from lanewise.runtime.device import Device

_TARGET = "_lanewise_target"
_DEVICE = pytest.StashKey["Device"]()
_TARGETS = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("lanewise", "emulated AMD GPUs")
    group.addoption(
        "--gfx",
        action="append",
        metavar="TARGETS",
        help="Run each test that takes `device` on these targets, such as gfx942,gfx1201, or on `all`.",
    )
    group.addoption("--gfx-engine", metavar="ENGINE", help="cpu or cuda.")
    group.addoption("--gfx-check", action="store_true", help="Run the checkers. A finding fails its test.")


def pytest_configure(config: pytest.Config) -> None:
    """Refuse bad options once, and not in every test."""
    if not any(map(config.getoption, ("gfx", "gfx_engine", "gfx_check"))):
        return
    from lanewise.errors import UsageError
    from lanewise.runtime.settings import Settings
    from lanewise.targets import TARGETS, find_target

    words = " ".join(config.getoption("gfx") or ()).lower().replace(",", " ").split()
    try:
        Settings.choose(engine=config.getoption("gfx_engine"), check=config.getoption("gfx_check") or None)
        targets = [each for word in words for each in (TARGETS if word == "all" else [find_target(word)])]
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
    config.stash[_TARGETS] = [target.name for target in dict.fromkeys(targets)]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """A project's own `device` does not ask for the target, so its tests are left as they are."""
    targets = metafunc.config.stash.get(_TARGETS, [])
    if targets and _TARGET in metafunc.fixturenames:
        metafunc.parametrize(_TARGET, targets, indirect=True)


@pytest.fixture(name=_TARGET)
def _target(request: pytest.FixtureRequest) -> str | None:
    return getattr(request, "param", None)


@pytest.fixture
def device(request: pytest.FixtureRequest, _lanewise_target: str | None) -> "Iterator[Device]":
    """An emulated AMD GPU of each target in --gfx. A finding on it fails the test."""
    from lanewise.runtime.device import Device
    from lanewise.runtime.settings import Settings

    option = request.config.getoption
    settings = Settings.choose(engine=option("gfx_engine"), check=option("gfx_check") or None)
    opened = request.node.stash[_DEVICE] = Device(
        _lanewise_target, engine=settings.engine, check=settings.check
    )
    yield opened
    findings = _take_findings(request.node)  # Those of other fixtures' teardown.
    del request.node.stash[_DEVICE]  # pytest keeps every item to the end of the run.
    if findings:
        pytest.fail("\n".join(findings), pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    try:
        result = yield
    except Exception as error:
        for finding in _take_findings(item):  # They may be why it failed.
            error.add_note(finding)
        raise
    if findings := _take_findings(item):
        pytest.fail("\n".join(findings), pytrace=False)
    return result


def _take_findings(item: pytest.Item) -> list[str]:
    if (opened := item.stash.get(_DEVICE, None)) is None:
        return []
    findings = [str(finding) for finding in opened.findings]
    opened.findings.clear()
    return findings
