"""Scenes to pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labkit.core.arrays import Array, Size
from labkit.core.errors import LabError
from labkit.core.parallel import fan_out
from labkit.world import raster, shading
from labkit.world.camera import View, focal_length
from labkit.world.raster import MAX_SIDE_PX
from labkit.world.scene import Scene

RENDERERS = ("fast", "pybullet", "pathtraced")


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
    if renderer == "pathtraced":  # Mitsuba's colours, with the rasteriser's depth and ids
        from labkit.world.pathtraced import develop, metered, trace

        exact = render(scene, view, size, antialias=False)
        return Frame(develop(metered(trace(scene, view, size, samples=16))), exact.depth, exact.ids)

    model = scene.model
    mesh = model.vertices, model.faces, model.normals, model.face_body, model.face_material
    look = scene.material_table, scene.bank, scene.light.table, scene.shadow_map, np.array(scene.background, float)
    lens = focal_length(view.hfov_deg, size[0]), int(size[0]), int(size[1]), 1 + antialias
    return Frame(*_draw(mesh, scene.world_vertices, scene.body_poses, look, view.camera_from_world, lens))


@raster.kernel
def _draw(
    mesh: tuple[Array, ...],
    world_vertices: Array,
    poses: Array,
    look: tuple[Array, ...],
    camera_from_world: Array,
    lens: tuple[float, int, int, int],
) -> tuple[Array, Array, Array]:
    """All of a frame's steps in one call, so that threads seldom wait for each other to get back into Python."""
    (vertices, faces, normals, face_body, face_material), (materials, bank, light, shadow_map, background) = mesh, look
    points = raster.to_camera(world_vertices, camera_from_world)
    nearness, shown = raster.rasterise(points, faces, *lens)
    visible, places, ends = shading.group_by_face(shown, len(faces))
    table = shading.prepare(
        visible, points, vertices, faces, normals, face_body, face_material, materials, poses, camera_from_world
    )
    colours = shading.shade(places, ends, table, bank, light, shadow_map, background, camera_from_world, lens)
    depth, ids = raster.depth_and_ids(nearness[0], shown[0], face_body)
    return shading.resolve(colours, shown), depth, ids


def render_many(scenes: Sequence[Scene], views: Sequence[View], size: Size = (168, 126)) -> list[Frame]:
    """One frame for each scene and view, drawn on all cores."""
    return fan_out(lambda job: render(job[0], job[1], size), list(zip(scenes, views, strict=True)))
