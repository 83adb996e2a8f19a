"""A scene in the form that other renderers take: meshes with texture coordinates, and a picture for each material."""

from dataclasses import dataclass

import numpy as np

from labkit.core.arrays import Array
from labkit.world import textures
from labkit.world.scene import Material, Scene


@dataclass(frozen=True, eq=False)
class Piece:
    """The triangles of one body that share a material, in the world's frame. Three rows make a triangle."""

    body: int
    material: Material
    points: Array  # (corners, 3)
    normals: Array  # (corners, 3)
    uvs: Array  # (corners, 2)


def texture_coordinates(scene: Scene) -> Array:
    """(faces, 3 corners, 2) in repeats of the texture, which lies along the two body axes that a face spans most."""
    model = scene.model
    axes = np.array([(0, 1), (1, 2), (0, 2)])[np.abs(model.normals[:, 0, [2, 0, 1]]).argmax(axis=1)]
    tiles_m = np.array([each.tile_m for each in scene.materials])[model.face_material, None, None]
    return np.take_along_axis(model.vertices[model.faces], axes[:, None], axis=2) / tiles_m


def picture(scene: Scene, material: Material) -> Array:
    """One repeat of a textured material, as a uint8 RGB image."""
    mix = textures.unpack(scene.bank, material.texture)
    return (np.multiply(material.colour, 255 - mix) + np.multiply(material.second, mix)).clip(0, 255).astype(np.uint8)


def pieces(scene: Scene) -> list[Piece]:
    model, uvs, found = scene.model, texture_coordinates(scene), []
    for body, material in np.unique(np.column_stack([model.face_body, model.face_material]), axis=0):
        faces = (model.face_body == body) & (model.face_material == material)
        points = scene.world_vertices[model.faces[faces].ravel()]
        normals = model.normals[faces].reshape(-1, 3) @ scene.body_poses[body, :3, :3].T
        found.append(Piece(int(body), scene.materials[material], points, normals, uvs[faces].reshape(-1, 2)))
    return found
