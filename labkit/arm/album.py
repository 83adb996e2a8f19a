"""A few of the stand-in's frames with their states, shipped so that they can be looked at without Mitsuba."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from labkit.arm import TESTS
from labkit.arm.demonstrations import Demonstrations, join, labelled, load_demonstrations, save_demonstrations
from labkit.arm.episodes import run_episode
from labkit.arm.expert import expert
from labkit.arm.looks import draw_look, photograph
from labkit.arm.standin import StandIn
from labkit.arm.trials import set_up
from labkit.core.arrays import Array
from labkit.core.errors import LabError
from labkit.core.files import atomic_path
from labkit.core.parallel import seeded
from labkit.core.paths import resource

PAGES = tuple(TESTS)[1:]  # a row of the picture for each of the stand-in's tests
MOMENTS, SIZE_PX = 6, 128
PICTURE, STATES = "standin-album.jpg", "standin-album.npz"


def save_album(folder: Path) -> Path:
    """Photograph the expert in one development trial of each test."""
    rows, parts = [], []
    for test in PAGES:
        standin = _standin(test)
        episode = run_episode(standin.layout, expert, interfere=standin.interfere)
        steps = np.linspace(0, len(episode.states) - 8, MOMENTS).astype(int)
        rows.append(np.hstack([standin.photograph(episode.states[step], step, SIZE_PX) for step in steps]))
        parts.append(labelled(replace(episode, states=[episode.states[step] for step in steps]), PAGES.index(test)))
    save_demonstrations(folder / STATES, join(parts))
    with atomic_path(folder / PICTURE) as scratch:
        Image.fromarray(np.vstack(rows)).save(scratch, quality=92, subsampling=0)
    return folder / PICTURE


def both_looks(test: str, moment: int, look: int = 0) -> tuple[Array, Array]:
    """One state from one camera place: in training look number `look`, and in the stand-in."""
    if test not in PAGES or moment not in range(MOMENTS):
        raise LabError(f"The album has moments 0 to {MOMENTS - 1} of {', '.join(PAGES)}, not {moment} of {test!r}.")
    (picture, states), page, standin = _shipped(), PAGES.index(test), _standin(test)
    rng = seeded("album look", look)
    training = replace(draw_look(rng, standin.layout), view=standin.look.view)
    traced = picture.reshape(len(PAGES), SIZE_PX, MOMENTS, SIZE_PX, 3)[page, :, moment].copy()
    return photograph(states.states(page * MOMENTS + moment), training, rng, SIZE_PX), traced


def _standin(test: str) -> StandIn:
    standin = set_up(PAGES.index(test), textures="dev", test=test)[2]
    assert standin
    return standin


@cache
def _shipped() -> tuple[Array, Demonstrations]:
    with Image.open(resource("data", PICTURE)) as picture:
        return np.asarray(picture), load_demonstrations(resource("data", STATES))
