"""What a frame's maps cost, beside the paper's two VGG16 networks."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from labkit.vision.backbone import MODELS, fast_dtype
from labkit.vision.perception import Perception
from labkit.vision.views import room_shots


def median_ms(jobs: dict[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """Time the jobs in turn, so that a busy machine slows them all alike. The first round only warms up."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats + 1):
        for name, job in jobs.items():
            started = time.perf_counter()
            job()
            times[name].append(1000 * (time.perf_counter() - started))
    return {name: round(float(np.median(each[1:])), 1) for name, each in times.items()}


def time_maps(repeats: int = 15, eyes: Perception | None = None) -> dict[str, float | str]:
    """Milliseconds for one frame's maps with a crop goal, for a new box, for flow, and for two VGG16 passes.

    VGG16 gets every advantage: only its convolutions run, in the same number format as our backbone and in the
    fastest memory layout. Its weights are random, which costs the same and needs no download.
    """
    import timm

    eyes, (shot, other, *_), box = eyes or Perception.pretrained(), room_shots(0, "dev"), (60, 40, 110, 90)
    features = eyes.encode([shot.frame.rgb, other.frame.rgb])
    goal = eyes.goal_from_box(features[0], box)
    vgg: Any = timm.create_model(MODELS["vgg16"], features_only=True, out_indices=(-1,)).eval()
    vgg = vgg.to(dtype=fast_dtype(), memory_format=torch.channels_last)
    image = torch.rand(1, 3, 224, 224).to(dtype=fast_dtype(), memory_format=torch.channels_last)
    jobs: dict[str, Callable[[], object]] = {
        "maps_ms": lambda: eyes.maps(shot.frame.rgb, goal, shot.camera),
        "new_box_ms": lambda: eyes.goal_map(features[0], eyes.goal_from_box(features[0], box)),
        "flow_ms": lambda: eyes.flow(*features),
        "two_vgg16_ms": lambda: (vgg(image), vgg(image)),
    }
    with torch.no_grad():
        ms = median_ms(jobs, repeats)
    return {
        "backbone": eyes.backbone.name,
        "numbers": str(fast_dtype()).removeprefix("torch."),
        "threads": torch.get_num_threads(),
        **ms,
        "share_of_vgg16": round(ms["maps_ms"] / ms["two_vgg16_ms"], 3),
    }
