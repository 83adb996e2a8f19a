"""Demonstrations as states and seeds. There are no pixels in them: frames are drawn when training needs them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from labkit.arm.episodes import Episode, Policy, run_episode, score
from labkit.arm.expert import expert
from labkit.arm.layout import WORKCELL, draw_layout
from labkit.arm.mishaps import Clumsy, smooth_noise
from labkit.arm.workcell import GRIPPER_ACTIONS, State
from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.core.files import atomic_path
from labkit.core.parallel import fan_out, seeded
from labkit.core.paths import resource
from labkit.world.randomization import Randomization

FORMAT = 1
SHIPPED = resource("data", "arm-demonstrations.npz")
LONGEST_STEPS = 120
ASTRAY_M = ((0.15, 0.2), (0.47, 0.47))  # the least and the greatest x and |y| of a cube that lies far out
STATE_FIELDS = [field.name for field in fields(State)]


@dataclass(frozen=True)
class Demonstrations:
    """One row for each step, episode after episode."""

    columns: dict[str, Array]  # every field of `State`, the labels "velocities" and "gripper", "seed" and "step"

    def __len__(self) -> int:
        return len(self.columns["step"])

    @property
    def episodes(self) -> int:
        return int((self.columns["step"] == 0).sum())

    def states(self, rows: int | Array | slice) -> State:
        """The state in one row or, for an array of rows, a `State` whose fields are batches."""
        values: dict[str, Any] = {name: self.columns[name][rows] for name in STATE_FIELDS}
        return State(**values)

    def earlier(self, rows: Array, steps: int | Array) -> Array:
        """The rows `steps` before these; before an episode's start, its first row."""
        return rows - np.minimum(steps, self.columns["step"][rows])


def demonstrate(seed: int, table: Randomization = WORKCELL) -> Episode:
    """One attempt by the clumsy expert. The seed decides everything."""
    rng = seeded("arm demonstration", seed)
    layout = draw_layout(rng, table)
    # Otherwise a network learns to let go wherever a basket usually is, and cannot fetch a cube that fell there.
    if table.chance("cube.astray", where := seeded("astray cube", seed)):
        x_m, y_m = where.uniform(*ASTRAY_M)
        layout = replace(layout, cube_m=np.array([x_m, -np.sign(layout.basket_m[1]) * y_m, layout.cube_m[2]]))
    return run_episode(layout, Clumsy(expert, rng, smooth_noise(rng, LONGEST_STEPS, 6, 0.8)), LONGEST_STEPS)


def labelled(episode: Episode, seed: int, teacher: Policy = expert) -> Demonstrations:
    """An episode's states, each with the command that the teacher would have given there."""
    labels = [teacher(state) for state in episode.states]
    columns = {name: np.array([getattr(state, name) for state in episode.states]) for name in STATE_FIELDS}
    columns["velocities"] = np.array([label.velocities for label in labels])
    columns["gripper"] = np.array([GRIPPER_ACTIONS.index(label.gripper) for label in labels])
    columns["step"] = np.arange(len(labels))
    columns["seed"] = np.full(len(labels), seed)
    return Demonstrations(_floats_as(np.float32, _floats_as(np.float16, columns)))  # as precise as a saved set


def join(parts: Sequence[Demonstrations]) -> Demonstrations:
    return Demonstrations({name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns})


def collect(episodes: int, table: Randomization = WORKCELL) -> Demonstrations:
    """The first `episodes` successful demonstrations, from seed 0 on."""
    kept: list[Demonstrations] = []
    tried = 0
    while len(kept) < episodes:
        seeds = range(tried, tried + episodes - len(kept))
        attempts = fan_out(partial(_if_successful, table=table), seeds, processes=True, label="demonstrations")
        kept += [attempt for attempt in attempts if attempt]
        tried += len(seeds)
    return join(kept)


def save_demonstrations(path: str | Path, demonstrations: Demonstrations) -> None:
    # Half precision resolves under a millimetre here, and columns compress better than rows.
    columns: dict[str, Any] = {
        name: np.asfortranarray(column) for name, column in _floats_as(np.float16, demonstrations.columns).items()
    }
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, format=FORMAT, **columns)


def load_demonstrations(path: str | Path = SHIPPED) -> Demonstrations:
    """A saved set; by default the one that is shipped."""
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
            version = int(stored["format"])
            names = [*STATE_FIELDS, "velocities", "gripper", "step", "seed"] if version <= FORMAT else []
            columns = {name: np.ascontiguousarray(stored[name]) for name in names}
    except Exception as error:  # damage surfaces from zipfile, zlib or NumPy's parser, each in its own way
        raise LabError(f"{path} is not a readable set of demonstrations ({error}).") from error
    if version > FORMAT:
        raise LabError(f"{path} has format {version}, and this labkit reads up to {FORMAT}: upgrade labkit.")
    return Demonstrations(_floats_as(np.float32, columns))


def _if_successful(seed: int, table: Randomization) -> Demonstrations | None:
    episode = demonstrate(seed, table)
    return labelled(episode, seed) if score(episode)["full"] else None


def _floats_as(dtype: type, columns: dict[str, Array]) -> dict[str, Array]:
    return {name: column.astype(dtype) if column.dtype.kind == "f" else column for name, column in columns.items()}
