"""The same scenes drawn by PyBullet's own camera, TinyRenderer: our reference for geometry and for speed."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from labkit.core.arrays import Array, Size
from labkit.world import textures
from labkit.world.bullet import Client
from labkit.world.camera import View, focal_length
from labkit.world.raster import FAR_M
from labkit.world.scene import Material, Scene

NEAR_M = 0.02
OPENGL_FROM_CAMERA = np.diag([1.0, -1.0, -1.0, 1.0])  # OpenGL has y up and looks along -z


class TinyScene(Client):
    """A scene loaded into PyBullet once, to be drawn from any number of views."""

    def __init__(self, scene: Scene) -> None:
        super().__init__()
        self.scene, model = scene, scene.model
        bodies = []
        with TemporaryDirectory() as folder:
            for body, material in np.unique(np.column_stack([model.face_body, model.face_material]), axis=0):
                faces = (model.face_body == body) & (model.face_material == material)
                self._add(faces, scene.body_poses[body], scene.materials[material], Path(folder))
                bodies.append(body)
        self.bodies = np.array([*bodies, -1], np.int32)  # by PyBullet's id, which is -1 for nothing

    def _add(self, faces: Array, pose: Array, material: Material, folder: Path) -> None:
        model = self.scene.model
        corners, normals = model.faces[faces].ravel(), model.normals[faces].reshape(-1, 3)
        facing = np.abs(model.normals[faces, 0])[:, [2, 0, 1]].argmax(axis=1).repeat(3)
        uvs = np.take_along_axis(model.vertices[corners], np.array([(0, 1), (1, 2), (0, 2)])[facing], axis=1)
        shape = self.createVisualShape(
            self.GEOM_MESH,
            vertices=self.scene.world_vertices[corners].tolist(),
            indices=list(range(len(corners))),
            normals=(normals @ pose[:3, :3].T).tolist(),
            uvs=(uvs / material.tile_m).tolist(),
        )
        added = self.createMultiBody(baseVisualShapeIndex=shape)
        if material.texture < 0:
            self.changeVisualShape(added, -1, rgbaColor=(*material.colour, 1))
            return
        mix = textures.unpack(self.scene.bank, material.texture)
        tinted = np.multiply(material.colour, 255 - mix) + np.multiply(material.second, mix)
        Image.fromarray(tinted.clip(0, 255).astype(np.uint8)).save(path := folder / f"{added}.png")
        self.changeVisualShape(added, -1, rgbaColor=(1, 1, 1, 1), textureUniqueId=self.loadTexture(str(path)))

    def draw(self, view: View, size: Size) -> tuple[Array, Array, Array]:
        """Colour, depth and body ids, as in a `Frame`."""
        (width, height), light = size, self.scene.light
        focal_px = focal_length(view.hfov_deg, width)
        projection = np.diag([2 * focal_px / width, 2 * focal_px / height, (FAR_M + NEAR_M) / (NEAR_M - FAR_M), 0])
        projection[2, 3], projection[3, 2] = 2 * FAR_M * NEAR_M / (NEAR_M - FAR_M), -1
        projection[:2, 2] = 1 / width, 1 / height  # TinyRenderer samples pixels' corners; this moves it to centres
        _, _, rgba, buffer, ids = self.getCameraImage(
            width,
            height,
            viewMatrix=(OPENGL_FROM_CAMERA @ view.camera_from_world).T.ravel().tolist(),
            projectionMatrix=projection.T.ravel().tolist(),
            lightDirection=np.subtract(light.position, light.target).tolist(),
            lightDistance=math.dist(light.position, light.target),
            lightAmbientCoeff=float(np.mean(light.ambient)),
            lightDiffuseCoeff=float(np.mean(light.colour)),
            shadow=int(light.shadows),
            renderer=self.ER_TINY_RENDERER,
        )
        depth = FAR_M * NEAR_M / (FAR_M - (FAR_M - NEAR_M) * np.reshape(buffer, (height, width)).astype(np.float64))
        rgb = np.reshape(rgba, (height, width, 4))[..., :3].astype(np.uint8)
        return rgb, depth.astype(np.float32), self.bodies[np.reshape(ids, (height, width))]
