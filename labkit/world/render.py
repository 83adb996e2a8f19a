"""Scenes to pictures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labkit.core.arrays import Array, Size
from labkit.core.errors import LabError
from labkit.core.parallel import fan_out
from labkit.world import raster, shading
from labkit.world.camera import View, focal_length
from labkit.world.samples import SHADOW_PX
from labkit.world.scene import Scene

RENDERERS = ("fast", "pybullet")
MAX_SIDE_PX = 4096


@dataclass(frozen=True, eq=False)
class Frame:
    rgb: Array  # (height, width, 3) uint8
    depth: Array  # (height, width) metres along the optical axis; FAR_M where there is nothing
    ids: Array  # (height, width) the body at each pixel's centre; -1 where there is nothing


def render(scene: Scene, view: View, size: Size = (168, 126), renderer: str = "fast", antialias: bool = True) -> Frame:
    """Draw a scene with our rasteriser (`fast`), or with PyBullet's TinyRenderer (`pybullet`, never anti-aliased)."""
    if not 1 <= min(size) <= max(size) <= MAX_SIDE_PX:
        raise LabError(f"A frame's sides must be from 1 to {MAX_SIDE_PX} pixels, not {size}.")
    if renderer not in RENDERERS:
        raise LabError(f"Unknown renderer {renderer!r}: choose from {', '.join(RENDERERS)}.")
    if renderer == "pybullet":
        from labkit.world.tiny import TinyScene

        with TinyScene(scene) as tiny:
            return Frame(*tiny.draw(view, size))

    model, light = scene.model, scene.light
    camera_from_world, focal_px = view.camera_from_world, focal_length(view.hfov_deg, size[0])
    points = raster.to_camera(scene.world_vertices, camera_from_world)
    nearness, shown = raster.rasterise(points, model.faces, focal_px, *size, 1 + antialias)

    table, slot = shading.prepare(
        shown,
        points,
        model.vertices,
        model.faces,
        model.normals,
        model.face_body,
        model.face_material,
        scene.material_table,
        camera_from_world @ scene.body_poses,
    )
    lamp = camera_from_world @ light.view.world_from_camera
    extras = (math.dist(light.position, light.target), focal_length(light.spread_deg, SHADOW_PX), 0)
    directions = (*lamp.T[[3, 0, 1, 2], :3], camera_from_world[:3, 2])
    lighting = np.array([*directions, light.colour, light.ambient, scene.background, extras], np.float32)
    colours = shading.shade(shown, table, slot, scene.bank, focal_px, lighting, scene.shadow_map.ravel())
    return Frame(shading.resolve(colours, shown), *raster.depth_and_ids(nearness[0], shown[0], model.face_body))


def render_many(scenes: Sequence[Scene], views: Sequence[View], size: Size = (168, 126)) -> list[Frame]:
    """One frame for each scene and view, drawn on all cores."""
    return fan_out(lambda job: render(job[0], job[1], size), list(zip(scenes, views, strict=True)))
