"""The randomisation explorer: one view of one room in several looks, with a switch for each group of the table."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import traitlets

from labkit.core.errors import LabError
from labkit.core.figures import Picture, gallery
from labkit.core.parallel import seeded
from labkit.nav.arena import Arena
from labkit.nav.glance import Glances
from labkit.nav.scenarios import START_CLEARANCE_M, propose
from labkit.widgets.base import LabWidget, data_url, script
from labkit.world.looks import dress, random_camera
from labkit.world.randomization import ROOMS, Randomization
from labkit.world.render import render_many
from labkit.world.rooms import WALLS, make_room

LOOKS, LOOK_PX = 8, (240, 180)


class RandomizationExplorer(LabWidget):
    """A switch changes only its own group: the rest of each look stays as it was drawn."""

    _esm = script("explorer")
    actions = ("switch", "another_room", "another_draw")

    groups: traitlets.Dict = traitlets.Dict().tag(sync=True)  # each group's rows, in words
    shown: traitlets.Dict = traitlets.Dict().tag(sync=True)

    def __init__(self, table: Randomization = ROOMS, room_index: int = 0) -> None:
        if missing := [name for name in ROOMS.ranges if name not in table.ranges]:
            raise LabError(f"The explorer draws rooms, and this table has no {missing[0]!r}. Start from ROOMS.")
        rows = {name: f"{name}: {r.low:g} to {r.high:g}, {r.fixed:g} when off" for name, r in table.ranges.items()}
        super().__init__(groups={g: [row for n, row in rows.items() if n.split(".")[0] == g] for g in table.groups})
        self.table = table
        self._show(room_index, 0, ())

    def switch(self, group: str, on: bool) -> None:
        others = [name for name in self.off if name != group]
        self._show(self.room_index, self.draw, others if on else [*others, group])

    def another_room(self) -> None:
        self._show(self.room_index + 1, self.draw, self.off)

    def another_draw(self) -> None:
        self._show(self.room_index, self.draw + 1, self.off)

    def picture(self) -> Picture:
        """The static version of what is on show."""
        figure = gallery(self.images)
        figure.suptitle(self.shown["caption"], fontsize=10)
        return figure

    def _show(self, room_index: int, draw: int, off: Sequence[str]) -> None:
        table, room, pose = self.table.without(*off), make_room("train", room_index), viewpoint(room_index)
        scenes = [dress(room, seeded("explorer look", draw, n), table) for n in range(LOOKS)]
        views = [random_camera(seeded("explorer camera", draw, n), table).at(*pose) for n in range(LOOKS)]
        self.images = [frame.rgb for frame in render_many(scenes, views, LOOK_PX)]
        self.room_index: int = room_index
        self.draw: int = draw
        self.off: list[str] = list(off)
        caption = f"Room {room_index}, draw {draw}. Switched off: {', '.join(off) or 'nothing'}."
        self.shown = {"images": [data_url(image) for image in self.images], "off": self.off, "caption": caption}


@lru_cache(maxsize=64)
def viewpoint(room_index: int) -> tuple[float, float, float]:
    """Of some random poses in a training room, the free one that sees the most furniture."""
    rng, items = seeded("viewpoint", room_index), make_room("train", room_index).items
    arena = Arena([propose(rng, "train", room_index, items[n % len(items)]) for n in range(128)])
    _, ids = Glances(arena)(np.arange(len(arena)), arena.starts)
    # The cap prefers many pieces to one that fills the view.
    furniture = np.array([np.bincount(each[each > WALLS]).clip(max=40).sum() for each in ids])
    free = np.minimum(arena.start_clearance_m, arena.start_goal_m) > START_CLEARANCE_M
    return arena.scenarios[(free * furniture).argmax()].start
