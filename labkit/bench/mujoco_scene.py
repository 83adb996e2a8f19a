"""One of our scenes in MuJoCo's OpenGL renderer, with the cheapest settings that keep its textures and shadows."""

import atexit
import math
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from labkit.core.arrays import Array, Size
from labkit.world.camera import View, focal_length
from labkit.world.export import Piece, picture, pieces
from labkit.world.raster import FAR_M
from labkit.world.samples import SHADOW_PX
from labkit.world.scene import Scene
from labkit.world.tiny import NEAR_M, OPENGL_FROM_CAMERA


def camera(scene: Scene, view: View, size: Size) -> Callable[[], Array]:
    """A function that draws the view, in colour only. The scene is loaded and posed once, here."""
    spec, light, (width, height) = mujoco.MjSpec(), scene.light, size
    for number, piece in enumerate(pieces(scene)):
        _add(spec, str(number), piece, scene)

    spec.stat.extent = 1  # so that the next two are in metres
    spec.visual.map.znear, spec.visual.map.zfar = NEAR_M, FAR_M
    spec.visual.global_.offwidth, spec.visual.global_.offheight = size
    spec.visual.quality.shadowsize, spec.visual.quality.offsamples = SHADOW_PX, 0  # the defaults are 4096 and 4
    headlight = spec.visual.headlight  # it gives the ambient light: the lamp's own would not reach into the shadows
    headlight.ambient, headlight.diffuse, headlight.specular = light.ambient, (0, 0, 0), (0, 0, 0)
    spec.visual.map.shadowscale = light.spread_deg / 2 / 90  # the share of the lamp's cone that has shadows
    spec.worldbody.add_light(
        pos=light.position,
        dir=np.subtract(light.target, light.position),
        cutoff=90,
        exponent=0,
        diffuse=light.colour,
        castshadow=light.shadows,
    )
    pose = view.world_from_camera @ OPENGL_FROM_CAMERA
    fovy_deg = math.degrees(2 * math.atan(height / 2 / focal_length(view.hfov_deg, width)))
    spec.worldbody.add_camera(
        pos=pose[:3, 3], quat=np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(), 1), fovy=fovy_deg
    )

    model = spec.compile()
    data, renderer = mujoco.MjData(model), mujoco.Renderer(model, height, width, max_geom=model.ngeom)
    atexit.register(renderer.close)  # while OpenGL is still loaded
    mujoco.mj_forward(model, data)
    renderer.update_scene(data, camera=0)
    for flag in ("REFLECTION", "SKYBOX", "HAZE"):
        renderer.scene.flags[getattr(mujoco.mjtRndFlag, f"mjRND_{flag}")] = False
    return renderer.render


def _add(spec: Any, name: str, piece: Piece, scene: Scene) -> None:
    material = spec.add_material(name=name, rgba=(*piece.material.colour, 1), specular=piece.material.gloss)
    # Corners that agree in everything are one vertex, so that OpenGL handles each of them once.
    corners, faces = np.unique(
        np.hstack([piece.points, piece.normals, piece.uvs * (1, -1)]), axis=0, return_inverse=True
    )
    mesh = spec.add_mesh(name=name, uservert=corners[:, :3].ravel(), userface=faces.ravel())
    mesh.usernormal, mesh.inertia = corners[:, 3:6].ravel(), mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
    if piece.material.texture >= 0:
        image = picture(scene, piece.material)
        texture = spec.add_texture(name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, nchannel=3)
        texture.height, texture.width, texture.data = *image.shape[:2], image.tobytes()
        material.rgba, mesh.usertexcoord = (1, 1, 1, 1), corners[:, 6:].ravel()
        material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name, material=name, contype=0, conaffinity=0)
