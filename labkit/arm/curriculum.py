"""What training end to end is shown, and when. Each part answers a way in which it otherwise fails.

- It learns the arm and overlooks the cube. So looks start plain and grow wild, and the arm is at first far away.
- It misses by a few centimetres. So later frames are mostly of the last centimetres, the grasp and the release.
- It reads from the joint angles where the arm is heading. So the cube or the basket is often moved.
- It does not notice that it has grasped nothing. So the fingers are sometimes drawn shut.
- It copies the joints' motion, and once it stands still it stays so. So most examples are *stills*: one frame, held
  for a whole window. A still also costs a quarter of a clip, whose four frames are much alike.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from labkit.arm.batches import Batches, Labels
from labkit.arm.demonstrations import Demonstrations
from labkit.arm.expert import LIFTED_M, expert
from labkit.arm.kinematics import SHUT_RAD
from labkit.arm.network import WINDOW
from labkit.arm.workcell import GRIPPER_ACTIONS
from labkit.core.arrays import Array
from labkit.core.parallel import seeded
from labkit.world.randomization import Randomization

GROWN_AT = 0.15  # share of the training after which the looks are whole
GROWING_ROWS = ("colours.vivid", "textures.contrast", "clutter.count")
CLIPS_EVERY = 4  # steps; the others are of stills
# At first and later, the shares of: any moment, setting out, reaching, reaching from near, gripping, arriving.
SHARES = np.array([(0.15, 0.6, 0.15, 0, 0, 0.1), (0.2, 0, 0.18, 0.37, 0.15, 0.1)])
NEAR_M, LOW_M, CLEAR_OF_BASKET_M, OPEN_RAD = 0.12, 0.07, 0.15, 0.1
MOVED_SHARE = 0.5  # of the clips in which the cube lies free or is carried
SHUT_SHARE, BESIDE_M = 0.1, 0.035  # of the clips with the tip this far from a free cube, the fingers are shut
BASKET_SHIFT_M = (0.06, 0.03, 0)  # standard deviations along x, y and z


@dataclass(frozen=True, eq=False)
class Curriculum(Batches):
    steps: int = 1

    def clips(self, step: int, count: int, size_px: int) -> tuple[Tensor, Tensor, Labels]:
        """`count` clips, or four times as many stills: those have one image, and angles and labels for a window."""
        rng, stills = seeded("arm curriculum", self.seed, step), step % CLIPS_EVERY > 0 or not self.focus(step)
        length, table = 1 if stills else WINDOW, grown(self.table, step / self.steps / GROWN_AT)
        last = self._last_rows(rng, count * WINDOW // length, self.focus(step), stills)
        rows = self.demonstrations.earlier(last[:, None], np.arange(length, -1, -1))  # one more, for a late image
        chosen = Batches(self._varied(rng, rows), self.seed, table.without("delay.image") if stills else table)
        ends = np.flatnonzero(chosen.demonstrations.columns["step"] == length)[:, None]
        images, joints_rad, labels = chosen.clips_ending_at(rng, ends, size_px, length)
        joints_rad, *held = (x.repeat_interleave(WINDOW // length, dim=1) for x in (joints_rad, *labels))
        return images, joints_rad, Labels(*held)

    def focus(self, step: int) -> float:
        """0 while the network learns to find the cube, rising to 1 once it should learn to line up with it."""
        return float(np.clip(2 * step / self.steps / GROWN_AT - 1, 0, 1))

    def _last_rows(self, rng: np.random.Generator, count: int, focus: float, stills: bool) -> Array:
        chances = (1 - focus) * self._chances[0] + focus * self._chances[1]
        if stills:  # half-shut fingers that stand still have met something, so leave out those on their way
            columns = self.demonstrations.columns
            chances *= (columns["gripper"] != GRIPPER_ACTIONS.index("close")) | (columns["finger_rad"] < OPEN_RAD)
        return rng.choice(len(chances), count, p=chances / chances.sum())

    def _varied(self, rng: np.random.Generator, rows: Array) -> Demonstrations:
        """These (clips, time) rows, each clip as an episode. Some are changed, and the expert is asked again."""
        columns = {name: column[rows] for name, column in self.demonstrations.columns.items()}
        columns["step"] = np.indices(rows.shape)[1]
        shift = (rng.random((len(rows), 1, 1)) < MOVED_SHARE) * rng.standard_normal((len(rows), 1, 3))
        above_m = (columns["tip_m"] - columns["cube_m"])[:, -1:, 2:]
        spread_m = 0.008 + 0.3 * np.maximum(above_m - 0.02, 0)  # little, once the fingers are around the cube
        cube_m = columns["cube_m"] + shift * spread_m * self._free_axes("cube.x_m", "cube.y_m")
        reaching = (self._lies_free[rows] & _clear_of_basket(cube_m, columns["basket_m"])).all(axis=1)
        carrying = self._carried[rows].all(axis=1)
        columns["cube_m"][reaching] = cube_m[reaching]
        columns["basket_m"][carrying] += (
            shift[carrying] * BASKET_SHIFT_M * self._free_axes("basket.x_m", "basket.side_m")
        )
        beside = (np.linalg.norm(columns["tip_m"] - columns["cube_m"], axis=-1) > BESIDE_M).all(axis=1)
        shut = reaching & beside & (rng.random(len(rows)) < SHUT_SHARE)
        columns["finger_rad"][shut] = SHUT_RAD
        changed = shut | (reaching | carrying) & shift.any(axis=(1, 2))

        chosen = Demonstrations({name: column.reshape(-1, *column.shape[2:]) for name, column in columns.items()})
        for row in np.arange(rows.size).reshape(rows.shape)[changed, 1:].ravel().tolist():
            command = expert(chosen.states(row))
            chosen.columns["velocities"][row] = command.velocities
            chosen.columns["gripper"][row] = GRIPPER_ACTIONS.index(command.gripper)
        return chosen

    def _free_axes(self, *rows: str) -> list[bool]:
        """Along which of x, y and z a thing may be moved: not where an ablation holds it in place."""
        return [self.table.ranges[row].low < self.table.ranges[row].high for row in rows] + [False]

    @cached_property
    def _lies_free(self) -> Array:
        """For each row: is the cube on the table, with the fingers open?"""
        states = self.demonstrations.states(slice(None))
        untouched = ~np.asarray(states.holding) & (states.finger_rad < 0.3) & (states.cube_m[:, 2] < 0.03)
        return untouched & _clear_of_basket(states.cube_m, states.basket_m)

    @cached_property
    def _carried(self) -> Array:
        """For each row: is the cube held, above the basket's rim?"""
        columns = self.demonstrations.columns
        return columns["holding"] & columns["closing"] & (columns["tip_m"][:, 2] > LIFTED_M)

    @cached_property
    def _chances(self) -> Array:
        """(2, rows): how likely each row is to be picked, at first and later."""
        columns = self.demonstrations.columns
        near = np.linalg.norm(columns["tip_m"] - columns["cube_m"], axis=1) < NEAR_M
        gripping = (columns["finger_rad"] > OPEN_RAD) & (columns["tip_m"][:, 2] < LOW_M)
        arriving = self._carried & ~_clear_of_basket(columns["cube_m"], columns["basket_m"])
        free = self._lies_free
        kinds = np.array([np.ones_like(free), columns["step"] < 3, free, free & near, gripping, arriving])
        return SHARES @ (kinds / kinds.sum(axis=1, keepdims=True).clip(min=1))


def grown(table: Randomization, share: float) -> Randomization:
    """The table with its colours, textures and clutter at a share of their strength, and whole from 1 on."""
    for name in GROWING_ROWS if share < 1 else ():
        table = table.with_range(name, share * table.ranges[name].low, share * table.ranges[name].high)
    return table


def _clear_of_basket(cube_m: Array, basket_m: Array) -> Array:
    return np.linalg.norm((cube_m - basket_m)[..., :2], axis=-1) > CLEAR_OF_BASKET_M
