"""Domain randomisation as one table of named ranges. An ablation is the table with some rows switched off."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from labkit.core.errors import LabError


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    fixed: float  # the value when this row is switched off
    about: str = ""


@dataclass(frozen=True)
class Randomization:
    """Rows are named "group.what", so that `without("light")` switches off a whole group."""

    ranges: Mapping[str, Range]

    def draw(self, name: str, rng: np.random.Generator) -> float:
        """A value for one row. A row that is off uses up its random number too, so the others do not change."""
        row = self.ranges[name]
        return row.low + (row.high - row.low) * rng.random()

    def chance(self, name: str, rng: np.random.Generator) -> bool:
        """Yes or no, for a row that holds a probability."""
        return rng.random() < self.draw(name, rng)

    @property
    def groups(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name.split(".")[0] for name in self.ranges))

    def without(self, *names: str) -> "Randomization":
        """The table with these rows or groups held at their fixed values."""
        self._know(*names, among=(*self.ranges, *self.groups))
        table = self
        for name, row in self.ranges.items():
            if name in names or name.split(".")[0] in names:
                table = table.with_range(name, row.fixed, row.fixed)
        return table

    def with_range(self, name: str, low: float, high: float) -> "Randomization":
        self._know(name, among=tuple(self.ranges))
        return Randomization({**self.ranges, name: replace(self.ranges[name], low=low, high=high)})

    def rows(self) -> list[dict[str, object]]:
        """The table itself, for `core.results.markdown`."""
        return [
            {"name": n, "from": r.low, "to": r.high, "off": r.fixed, "what": r.about} for n, r in self.ranges.items()
        ]

    @staticmethod
    def _know(*names: str, among: tuple[str, ...]) -> None:
        for name in names:
            if name not in among:
                raise LabError(f"The table has no {name!r}: choose from {', '.join(among)}.")


ROOMS = Randomization(
    {
        "colours.spread": Range(1, 1, 0, "how far colours move from each surface's usual one"),
        "colours.vivid": Range(0.1, 0.7, 0, "chance that a surface takes any colour at all"),
        "textures.chance": Range(0.5, 1, 0, "chance that a surface has a texture"),
        "textures.contrast": Range(0.1, 0.8, 0.3, "between a texture's two colours"),
        "textures.tile_m": Range(0.3, 1.6, 1, "size of one repeat"),
        "textures.gloss": Range(-0.5, 0.6, 0, "strength of highlights; none below 0"),
        "light.x": Range(0.1, 0.9, 0.5, "the lamp's place, as a share of the room's width"),
        "light.y": Range(0.1, 0.9, 0.5, "and of its depth"),
        "light.height_m": Range(1.9, 2.35, 2.3, "the lamp's height"),
        "light.direct": Range(0.2, 0.9, 0.55, "the lamp's brightness"),
        "light.ambient": Range(0.35, 0.8, 0.55, "light that comes from all around"),
        "light.warmth": Range(-0.12, 0.18, 0, "from bluish to reddish"),
        "shadows.chance": Range(0.9, 0.9, 0, "chance that the lamp casts shadows"),
        "camera.hfov_deg": Range(55, 80, 70, "the robot's horizontal field of view"),
        "camera.height_m": Range(0.1, 0.45, 0.3, "its camera's height"),
        "camera.pitch_deg": Range(-3, 8, 0, "its camera's tilt, positive downwards"),
    }
)
