"""The ROCm installation that the tools describe."""

from lanewise.runtime.settings import Settings
from lanewise.targets import Target

HIP_VERSION = "7.0.0"


def target() -> Target:
    return Settings.choose().target


def devices() -> list[Target]:
    settings = Settings.choose()
    return [settings.target] * settings.devices
