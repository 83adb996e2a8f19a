"""Sim2Real Lab's library. The public names load on first use, because torch takes seconds to import."""

from importlib import import_module
from typing import Any

from gymnasium import register

_HOMES = {
    "ArmController": "labkit.arm.controller",
    "Camera": "labkit.world.camera",
    "LabError": "labkit.core.errors",
    "Navigator": "labkit.nav.navigator",
    "Perception": "labkit.vision.perception",
    "load_image": "labkit.core.images",
}
__all__ = list(_HOMES)

register("labkit/GoalReach-v0", entry_point="labkit.nav.env:GoalReachEnv")
register("labkit/CubeToBasket-v0", entry_point="labkit.arm.env:CubeToBasketEnv")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'labkit' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
