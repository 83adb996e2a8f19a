"""The navigator without a robot: what would it do at each frame of some footage?"""

from collections.abc import Sequence
from copy import deepcopy
from itertools import chain
from pathlib import Path

from tqdm.auto import tqdm

from labkit.core.errors import LabError
from labkit.core.images import check_box
from labkit.nav.navigator import Navigator
from labkit.robots.footage import open_footage
from labkit.robots.recording import Recorder, Recording


def navigate_footage(
    source: str | Path,
    goal: Sequence[float] | str | None = None,
    navigator: Navigator | None = None,
    topic: str | None = None,
    start_s: float = 0.0,
    every_s: float = 0.0,
    save: str | Path | None = None,
) -> Recording:
    """Record the maps and the navigator's step for each frame of a bag, a video or a folder of photos.

    goal: a box (x0, y0, x1, y1) in the frame at `start_s`, or a category's name. With none, there are no steps.
    every_s: take one frame in this many seconds; 0 takes all.
    save: the recording's folder or file name.

    Footage does not obey, and the policy's memory counts on being obeyed. So each step is the first of a new episode.
    """
    with open_footage(source, topic) as footage:
        frames = footage.frames(start_s, every_s)
        if (first := next(frames, None)) is None:
            raise LabError(f"{footage.name} has no frames{f' after {start_s:g} s' if start_s else ''}.")
        if goal is not None and not isinstance(goal, str):
            goal = check_box(goal, first[1].shape[1], first[1].shape[0])
        given = navigator or Navigator.pretrained()
        fresh = Navigator(given.policy, given.eyes, given.camera, given.radius_m)  # the caller's may be mid-episode
        if goal is not None:
            fresh.reset(first[1], goal)

        about = {"source": footage.name, "goal": goal, "radius_m": fresh.radius_m}
        shape = "{l_bar}{bar}| {n:.0f} of {total:.0f} s [{elapsed}<{remaining}]" if footage.seconds else None
        with (
            Recorder(save, "footage", fresh.camera, **about) as recorder,
            tqdm(desc="footage", total=footage.seconds, unit="s", leave=False, delay=2, bar_format=shape) as progress,
        ):
            for time_s, image in chain([first], frames):
                if goal is None:
                    maps = fresh.eyes.maps(image, None, fresh.camera)
                    recorder.add(image, time_s, collision=maps.collision, distance=maps.distance)
                else:
                    shared = {id(fresh.eyes): fresh.eyes, id(fresh.policy): fresh.policy}  # copy all but the networks
                    recorder.add(image, time_s, deepcopy(fresh, shared).act(image))
                progress.update(min(time_s, footage.seconds or time_s) - progress.n)
    return Recording(recorder.path)
