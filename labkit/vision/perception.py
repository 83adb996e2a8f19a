"""Perception: an image and a goal in, score maps out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from labkit.core.errors import LabError
from labkit.core.images import check_box
from labkit.vision.backbone import Backbone, Features, load_backbone
from labkit.vision.collision import HORIZON_M, stack_hints
from labkit.vision.crops import CropGoal, correlation_map, crop_goal, crop_kernel, match_cues
from labkit.vision.flow import cell_flow
from labkit.vision.heads import Head, load_heads
from labkit.vision.names import find_category
from labkit.world.camera import Camera

# A box as fitted templates, a box as the paper's kernel of features, or a category's name.
Goal = CropGoal | Tensor | str
METHODS = ("template", "correlation")


@dataclass(frozen=True, eq=False)
class Maps:
    """Each map is (rows, columns) cells that tile the image: 18x24 for a 4:3 image."""

    distance: np.ndarray  # metres along the optical axis, to the floor too
    collision: np.ndarray  # probability that the cell holds an obstacle within 1 m
    obstacle: np.ndarray  # nearness of the cell's nearest obstacle: 1 at the lens, 0 at 3 m and for bare floor
    goal: np.ndarray | None  # 0 to 1; None without a goal


@dataclass(frozen=True, eq=False)
class Perception:
    """One frozen backbone, and the small trained heads that share its features."""

    backbone: Backbone
    heads: Mapping[str, Head]  # "collision", "crops" and "categories"

    @classmethod
    def pretrained(cls, weights: str | Path | None = None) -> "Perception":
        """The shipped heads, but for those in `weights`: one file from `labkit train`, or a folder of them."""
        heads = load_heads(weights)
        return cls(load_backbone(next(iter(heads.values())).backbone), heads)

    @property
    def categories(self) -> tuple[str, ...]:
        """The names that `goal_from_category` knows."""
        return tuple(self._head("categories").net.settings["names"])

    def goal_from_box(self, image: np.ndarray | Features, box: Sequence[float], method: str = "template") -> Goal:
        """The thing in `box`, (x0, y0, x1, y1) in the image's pixels. Pass `encode`'s result to reuse its work.

        method: "template", the lab's, or "correlation", the paper's.
        """
        if method not in METHODS:
            raise LabError(f"Unknown method {method!r}: choose from {', '.join(METHODS)}.")
        features = image if isinstance(image, Features) else self.encode([image])[0]
        height, width = features.image.shape[:2]
        pixels = check_box(box, width, height)
        return crop_goal(self.backbone, features, pixels) if method == "template" else crop_kernel(features, pixels)

    def goal_from_category(self, name: str) -> Goal:
        """Any object of a category, such as "teddy bear" or "Sofa"."""
        return find_category(name, self.categories)

    def maps(self, image: np.ndarray, goal: Goal | None = None, camera: Camera | None = None) -> Maps:
        """The maps of one image. Distances are better if the `camera` is known."""
        return self.maps_from(self.encode([image]), [goal], [camera])[0]

    def encode(self, images: Sequence[np.ndarray]) -> list[Features]:
        """The backbone's features of each image: nearly all of the work, which `maps_from` and `flow` then share."""
        return self.backbone.encode(images)

    @torch.inference_mode()
    def maps_from(
        self,
        features: Sequence[Features],
        goals: Sequence[Goal | None] | None = None,
        cameras: Sequence[Camera | None] | None = None,
    ) -> list[Maps]:
        """The maps of encoded images, each with its own goal and camera."""
        goals, cameras = goals or [None] * len(features), cameras or [None] * len(features)
        if not len(features) == len(goals) == len(cameras):
            raise LabError(f"Got {len(features)} images, {len(goals)} goals and {len(cameras)} cameras.")
        found = []
        for each, goal, camera in zip(features, goals, cameras, strict=True):
            cells = each.cells[None]
            log_depth, collision, nearness = self._head("collision").net(cells, stack_hints([camera], cells))[0]
            maps = log_depth.exp().clamp(max=HORIZON_M), collision.sigmoid(), nearness.sigmoid()
            distance, collision, obstacle = (one.numpy() for one in maps)
            found.append(Maps(distance, collision, obstacle, None if goal is None else self.goal_map(each, goal)))
        return found

    @torch.inference_mode()
    def goal_map(self, features: Features, goal: Goal, cues: Tensor | None = None) -> np.ndarray:
        """`Maps.goal` alone. For a crop, `cues` are its `match_cues`, if the caller has them already."""
        if isinstance(goal, CropGoal):
            cues = match_cues(goal, features) if cues is None else cues
            return self._head("crops").net(cues[None])[0].sigmoid().numpy()
        if isinstance(goal, Tensor):
            return correlation_map(features, goal).numpy()
        if isinstance(goal, str):
            index = self.categories.index(find_category(goal, self.categories))
            return self._head("categories").net(features.layers[-1][None])[0, index].sigmoid().numpy()
        raise LabError(f"A goal comes from goal_from_box or goal_from_category, not from a {type(goal).__name__}.")

    def flow(self, previous: Features, current: Features) -> np.ndarray:
        """(2, rows, columns): current minus previous position of what each cell shows, x then y.

        The values are fractions of the image's width and height, and 0 where there is no match.
        """
        return cell_flow(previous.small, current.small)

    def _head(self, part: str) -> Head:
        if part not in self.heads:
            name = self.backbone.name
            raise LabError(f"There is no {part} head for {name}: run `labkit train {part} --backbone {name}`.")
        return self.heads[part]
