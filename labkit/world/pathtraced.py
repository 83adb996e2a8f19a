"""The same scenes path-traced by Mitsuba: soft shadows, bounced light and gloss. It is an optional extra.

These pictures stand in for a real camera's, so nothing is ever trained or tuned on them.
"""

import math
import threading
from typing import Any

import numpy as np

from labkit.core.arrays import Array, Size
from labkit.core.errors import LabError
from labkit.world.camera import View
from labkit.world.export import picture, texture_coordinates
from labkit.world.pathtraced_paths import follow, mitsuba
from labkit.world.scene import Light, Scene
from labkit.world.textures import TEXTURE_PX

GAMMA = 2.2  # colours and pixels are light to the power of 1 / GAMMA
MID_GREY = 0.22
LAMP_RADIUS_M = 0.15  # a larger lamp casts softer shadows
MITSUBA_FROM_CAMERA = np.diag([-1.0, -1.0, 1.0, 1.0])  # Mitsuba has x to the left and y up

_loaded: dict[tuple[Any, ...], "_Stage"] = {}  # the latest one only
_one_at_a_time = threading.Lock()


def trace(scene: Scene, view: View, size: Size, samples: int = 4, seed: int = 0, spot: Light | None = None) -> Array:
    """The light that reaches each pixel: float (height, width, 3), where 1 is a well-lit white.

    samples: paths for each pixel, a power of 4. `seed` chooses them.
    spot: a second lamp, which shines only within its `spread_deg`.
    The scene stays loaded while its model and materials are the same: poses, lights and views change at no cost.
    """
    if samples not in (4, 16, 64, 256, 1024):
        raise LabError(f"The path tracer takes 4, 16, 64, 256 or 1024 samples a pixel, not {samples}.")
    key = scene.model, tuple(scene.materials), id(scene.bank), *size, samples, spot and spot.spread_deg
    with _one_at_a_time:
        if key not in _loaded:
            _loaded.clear()
            _loaded[key] = _Stage(scene, size, samples, spot)
        return _loaded[key].draw(scene, view, seed, spot)


def metered(light: Array) -> Array:
    """Automatic exposure: scale a picture's light to a mean of mid-grey."""
    return light * (MID_GREY / max(float(light.mean()), 1e-6))


def develop(light: Array) -> Array:
    """Light to a uint8 image."""
    return (255 * light.clip(0, 1) ** (1 / GAMMA) + 0.5).astype(np.uint8)


class _Stage:
    """A scene loaded into Mitsuba. Each body is an instance, which moves without its triangles being sorted anew."""

    def __init__(self, scene: Scene, size: Size, samples: int, spot: Light | None) -> None:
        (mi, dr), model = mitsuba(), scene.model
        self.size, self.bank = size, scene.bank  # the bank is kept, since its id names us
        # Ambient light comes from the sky, so a ceiling is left out and the sky shines in its place.
        a, b, c = corners = scene.world_vertices[model.faces].transpose(1, 0, 2)
        kept = np.flatnonzero((corners[..., 2] <= scene.light.position[2]).any(0) | (np.cross(b - a, c - a)[:, 2] >= 0))
        kept = kept[np.argsort(model.face_body[kept], kind="stable")]
        self.bodies, firsts = np.unique(model.face_body[kept], return_index=True)
        shapes: dict[str, Any] = {}
        for body, faces in zip(self.bodies, np.split(kept, firsts[1:]), strict=True):
            shapes[f"shape{body}"] = mi.load_dict(
                {"type": "shapegroup", "mesh": _mesh(model.vertices, model.faces[faces])}
            )
            shapes[f"body{body}"] = mi.load_dict({"type": "instance", "shape": shapes[f"shape{body}"]})
        self.ids = [dr.reinterpret_array(mi.UInt32, mi.ShapePtr(shapes[f"body{body}"]))[0] for body in self.bodies]
        self.first_face = np.zeros(max(self.ids) + 1, np.uint32)
        self.first_face[self.ids] = firsts

        film = {"type": "hdrfilm", "width": int(size[0]), "height": int(size[1])}
        white = {"type": "rgb", "value": [1.0, 1.0, 1.0]}
        self.parts = {
            "world": mi.load_dict({"type": "scene", **shapes}, parallel=False, optimize=False),
            "camera": mi.load_dict({"type": "perspective", "fov": 60, "film": film}),
            "lamp": mi.load_dict({"type": "sphere", "emitter": {"type": "area", "radiance": white}}),
        }
        if spot:
            cone = {"cutoff_angle": spot.spread_deg / 2, "beam_width": 0.4 * spot.spread_deg}
            self.parts["spot"] = mi.load_dict({"type": "spot", "intensity": white} | cone)
        self.parameters = {name: mi.traverse(part) for name, part in self.parts.items()}
        self.parameters["world"].keep("body")
        self.parts |= {"paint": _paint(scene), "faces": _face_table(scene, kept), "first": mi.UInt32(self.first_face)}
        # Compiled for the first frame, and replayed for the rest.
        self.follow = dr.freeze(lambda parts, turns, sky, seed: follow(parts, turns, sky, seed, size, samples))

    def draw(self, scene: Scene, view: View, seed: int, spot: Light | None) -> Array:
        (mi, dr), lamp, poses = mitsuba(), scene.light, scene.body_poses[self.bodies]
        ball = np.diag([LAMP_RADIUS_M] * 3 + [1])
        ball[:3, 3] = lamp.position
        self._set("world", {f"body{body}.to_world": pose for body, pose in zip(self.bodies, poses, strict=True)})
        self._set("camera", {"to_world": view.world_from_camera @ MITSUBA_FROM_CAMERA, "x_fov": float(view.hfov_deg)})
        self._set("lamp", {"to_world": ball, "emitter.radiance.value": _at_one_metre(lamp) / LAMP_RADIUS_M**2})
        if spot:
            intensity = math.pi * _at_one_metre(spot)
            self._set("spot", {"to_world": spot.view.world_from_camera, "intensity.value": intensity})
        turns = np.zeros((len(self.first_face), 4, 4), np.float32)  # what each body's pose does to its normals
        turns[self.ids, :3, :3] = np.linalg.inv(poses[:, :3, :3]).transpose(0, 2, 1)
        sky, own_seed = mi.Color3f(*map(float, lamp.ambient)), mi.UInt32(seed)
        dr.make_opaque(sky, own_seed)  # or the kernel would be compiled anew for each of their values
        light = self.follow(self.parts, mi.Float(turns.ravel()), sky, own_seed)
        return np.array(light).T.reshape(self.size[1], self.size[0], 3)

    def _set(self, part: str, values: dict[str, Any]) -> None:
        mi, parameters = mitsuba()[0], self.parameters[part]
        for name, value in values.items():
            kind = (float, mi.Color3f, mi.ScalarTransform4f)[np.ndim(value)]
            parameters[name] = kind(np.asarray(value).tolist())
        parameters.update()


def _at_one_metre(light: Light) -> Array:
    """A light's colour is its brightness at its target; this is its brightness at 1 m."""
    return np.multiply(light.colour, math.dist(light.position, light.target) ** 2)


def _mesh(vertices: Array, faces: Array) -> Any:
    mi = mitsuba()[0]
    used, renumbered = np.unique(faces, return_inverse=True)
    mesh = mi.Mesh("", len(used), len(faces))
    buffers = mi.traverse(mesh)
    buffers["vertex_positions"], buffers["faces"] = vertices[used].astype("f").ravel(), renumbered.astype("u4").ravel()
    buffers.update()
    return mesh


def _face_table(scene: Scene, kept: Array) -> Any:
    """16 numbers for each face: its three corners' normals and texture coordinates, and its material."""
    model = scene.model
    corners = np.dstack([model.normals, texture_coordinates(scene) * (1, -1)]).reshape(-1, 15)
    return mitsuba()[0].Float(np.column_stack([corners, model.face_material])[kept].astype("f").ravel())


def _paint(scene: Scene) -> Any:
    """A picture for each material, one below the other, with red, green, blue and gloss in each texel."""
    pictures = np.empty((len(scene.materials), TEXTURE_PX, TEXTURE_PX, 4), np.float32)
    for texels, material in zip(pictures, scene.materials, strict=True):
        colour = picture(scene, material) / 255 if material.texture >= 0 else np.clip(material.colour, 0, 1)
        texels[..., :3], texels[..., 3] = colour**GAMMA, min(material.gloss, 1)
    return mitsuba()[0].Float(pictures.ravel())
