"""A scene as arrays: the shapes (`Model`), where they are (poses), and how they look (materials and a light)."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labkit.core.arrays import Array, Vector
from labkit.core.errors import LabError
from labkit.world import raster, shading, textures
from labkit.world.camera import View, focal_length, look_at
from labkit.world.samples import SHADOW_PX
from labkit.world.shapes import Mesh

CREASE = 0.6  # smooth shading stops at edges where the normals' cosine is below this
_ROW = struct.Struct("9d")


@dataclass(frozen=True)
class Part:
    mesh: Mesh
    body: int  # the object's id; a body's parts move together
    material: int  # index into the scene's materials


@dataclass(frozen=True, eq=False)
class Model:
    """Many parts as one triangle list, each in its body's frame."""

    vertices: Array  # (vertices, 3)
    vertex_body: Array  # (vertices,)
    faces: Array  # (faces, 3)
    face_body: Array  # (faces,)
    face_material: Array  # (faces,)
    face_smooth: Array  # (faces,)

    @cached_property
    def needs(self) -> tuple[int, int]:
        """How many poses and materials a scene must give it."""
        if min(self.face_body.min(), self.face_material.min()) < 0:
            raise LabError("Bodies and materials are numbered from 0.")
        return int(self.face_body.max()) + 1, int(self.face_material.max()) + 1

    @cached_property
    def normals(self) -> Array:
        """(faces, 3 corners, 3) unit normals: the face's own, or its neighbours' mean on a curved surface."""
        return shading.corner_normals(self.vertices, self.faces, self.face_smooth, CREASE)


def assemble(parts: Sequence[Part]) -> Model:
    vertex_counts = [len(part.mesh.vertices) for part in parts]
    face_counts = [len(part.mesh.faces) for part in parts]
    first_vertex = np.repeat(np.cumsum([0, *vertex_counts[:-1]]), face_counts)
    bodies = np.array([part.body for part in parts], np.int32)
    return Model(
        vertices=np.vstack([part.mesh.vertices for part in parts]).astype(np.float64, order="C"),
        vertex_body=np.repeat(bodies, vertex_counts),
        faces=(np.vstack([part.mesh.faces for part in parts]) + first_vertex[:, None]).astype(np.int32, order="C"),
        face_body=np.repeat(bodies, face_counts),
        face_material=np.repeat(np.array([part.material for part in parts], np.int32), face_counts),
        face_smooth=np.repeat([part.mesh.smooth for part in parts], face_counts),
    )


@dataclass(frozen=True)
class Material:
    """A colour, or a texture that blends from `colour` where it is black to `second` where it is white."""

    colour: Vector  # red, green, blue, 0 to 1
    second: Vector = (1.0, 1.0, 1.0)
    texture: int = -1  # index into the scene's texture bank; -1 for none
    tile_m: float = 1.0  # the texture repeats after this distance
    gloss: float = 0.0  # strength of highlights, 0 to 1


@dataclass(frozen=True)
class Light:
    """A lamp. It shines every way, and casts shadows within `spread_deg` around its `target`."""

    position: Vector
    target: Vector = (0.0, 0.0, 0.0)
    spread_deg: float = 90.0
    colour: Vector = (0.6, 0.6, 0.6)  # its brightness at the target's distance
    ambient: Vector = (0.45, 0.45, 0.45)
    shadows: bool = True

    @cached_property
    def view(self) -> View:
        return look_at(self.position, self.target, self.spread_deg)

    @cached_property
    def table(self) -> Array:
        """(7, 3): its position, three axes and two colours; then its distance from the target and its focal length."""
        x, y, z, position = self.view.world_from_camera[:3].T.tolist()
        lens = math.dist(self.position, self.target), focal_length(self.spread_deg, SHADOW_PX), 0
        return np.array([position, x, y, z, self.colour, self.ambient, lens], np.float64)


@dataclass(frozen=True, eq=False)
class Scene:
    """All that a renderer needs, but the view. For a changed scene, use `dataclasses.replace`."""

    model: Model
    materials: Sequence[Material]
    light: Light
    poses: Array | None = None  # (bodies, 4, 4) world_from_body; None if the model is in the world's frame
    textures: str | Array = "train"  # a split's texture bank, or one from `textures.pack`
    background: Vector = (0.7, 0.75, 0.8)

    def __post_init__(self) -> None:
        # The kernels trust their indices, so a wrong one must be stopped here.
        bodies, materials = self.model.needs
        if materials > len(self.materials):
            raise LabError(f"A part's material is not among the scene's {len(self.materials)}.")
        if self.body_poses.shape[1:] != (4, 4) or bodies > len(self.body_poses):
            raise LabError(f"Body {bodies - 1} has no pose: each body needs a (4, 4) matrix.")
        if not isinstance(self.textures, str) and not textures.is_bank(self.textures):
            raise LabError("A scene's textures are a split's name, or a bank from textures.pack.")
        count = textures.BANK_SIZE if isinstance(self.textures, str) else len(self.textures)
        if any(material.texture >= count or not material.tile_m > 0 for material in self.materials):
            raise LabError(f"A material needs a positive tile_m, and a texture among the bank's {count}.")

    @property
    def bank(self) -> Array:
        return textures.bank(self.textures) if isinstance(self.textures, str) else self.textures

    @cached_property
    def body_poses(self) -> Array:
        if self.poses is None:
            return np.eye(4)[None].repeat(self.model.needs[0], axis=0)
        return np.ascontiguousarray(self.poses, np.float64)

    @cached_property
    def world_vertices(self) -> Array:
        if self.poses is None:
            return self.model.vertices
        return raster.pose_vertices(self.model.vertices, self.model.vertex_body, self.body_poses)

    @cached_property
    def material_table(self) -> Array:
        """(materials, 9): colour, second colour, texture, tile and gloss."""
        rows = [_ROW.pack(*m.colour, *m.second, m.texture, m.tile_m, m.gloss) for m in self.materials]
        return np.frombuffer(bytearray().join(rows)).reshape(-1, 9)  # twice as fast as np.array

    @cached_property
    def shadow_map(self) -> Array:
        """1 / depth as the lamp sees it: drawn once, and shared by every view of this scene."""
        if not self.light.shadows:
            return np.zeros((SHADOW_PX, SHADOW_PX), np.float32)
        lamp_from_world, focal_px = self.light.view.camera_from_world, focal_length(self.light.spread_deg, SHADOW_PX)
        return raster.nearness_map(self.world_vertices, self.model.faces, lamp_from_world, focal_px, SHADOW_PX)
