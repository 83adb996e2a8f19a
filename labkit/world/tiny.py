"""The same scenes drawn by PyBullet's own camera, TinyRenderer: our reference for geometry and for speed."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from labkit.core.arrays import Array, Size
from labkit.world.bullet import Client
from labkit.world.camera import View, focal_length
from labkit.world.export import Piece, picture, pieces
from labkit.world.raster import FAR_M
from labkit.world.scene import Scene

NEAR_M = 0.02
OPENGL_FROM_CAMERA = np.diag([1.0, -1.0, -1.0, 1.0])  # OpenGL has y up and looks along -z


class TinyScene(Client):
    """A scene loaded into PyBullet once, to be drawn from any number of views."""

    def __init__(self, scene: Scene) -> None:
        super().__init__()
        self.scene, parts = scene, pieces(scene)
        with TemporaryDirectory() as folder:
            for piece in parts:
                self._add(piece, Path(folder))
        self.bodies = np.array([*(piece.body for piece in parts), -1], np.int32)  # by PyBullet's id; -1 for nothing

    def _add(self, piece: Piece, folder: Path) -> None:
        shape = self.createVisualShape(
            self.GEOM_MESH,
            vertices=piece.points.tolist(),
            indices=list(range(len(piece.points))),
            normals=piece.normals.tolist(),
            uvs=piece.uvs.tolist(),
        )
        added = self.createMultiBody(baseVisualShapeIndex=shape)
        if piece.material.texture < 0:
            self.changeVisualShape(added, -1, rgbaColor=(*piece.material.colour, 1))
            return
        Image.fromarray(picture(self.scene, piece.material)).save(path := folder / f"{added}.png")
        self.changeVisualShape(added, -1, rgbaColor=(1, 1, 1, 1), textureUniqueId=self.loadTexture(str(path)))

    def camera(self, view: View, size: Size) -> Callable[..., Any]:
        """PyBullet's `getCameraImage`, with the arguments for this view filled in."""
        (width, height), light = size, self.scene.light
        focal_px = focal_length(view.hfov_deg, width)
        projection = np.diag([2 * focal_px / width, 2 * focal_px / height, (FAR_M + NEAR_M) / (NEAR_M - FAR_M), 0])
        projection[2, 3], projection[3, 2] = 2 * FAR_M * NEAR_M / (NEAR_M - FAR_M), -1
        projection[:2, 2] = 1 / width, 1 / height  # TinyRenderer samples pixels' corners; this moves it to centres
        return partial(
            self.getCameraImage,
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

    def draw(self, view: View, size: Size) -> tuple[Array, Array, Array]:
        """Colour, depth and body ids, as in a `Frame`."""
        width, height, rgba, buffer, ids = self.camera(view, size)()
        depth = FAR_M * NEAR_M / (FAR_M - (FAR_M - NEAR_M) * np.reshape(buffer, (height, width)).astype(np.float64))
        rgb = np.reshape(rgba, (height, width, 4))[..., :3].astype(np.uint8)
        return rgb, depth.astype(np.float32), self.bodies[np.reshape(ids, (height, width))]
