"""How long the score-map widget's kernel takes to answer a new box."""

from typing import Any

import torch

from labkit.core.images import resize
from labkit.vision.bench import median_ms
from labkit.vision.pictures import motorcycle
from labkit.widgets.score_map import ScoreMap


def time_boxes(repeats: int = 15) -> list[dict[str, Any]]:
    """A row for a small photo and one for 48 megapixels: the median time for a box half as wide and high as it."""
    return [_time_box(width, height, repeats) for width, height in ((741, 500), (8000, 6000))]


def _time_box(width: int, height: int, repeats: int) -> dict[str, Any]:
    widget = ScoreMap(resize(motorcycle()[0], width, height))
    box = width / 4, height / 4, 3 * width / 4, 3 * height / 4
    times = median_ms({"a new box (ms)": lambda: widget.set_goal(box)}, repeats)
    return {"photo": f"{width} x {height}", "threads": torch.get_num_threads(), **times}
