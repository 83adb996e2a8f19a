"""Tiny depth and id images from thousands of poses at once: the geometry behind perfect maps."""

import numpy as np

from labkit.core.arrays import Array
from labkit.core.parallel import fan_out
from labkit.nav.arena import Arena, spans
from labkit.nav.movers import shift_at
from labkit.world.camera import Camera
from labkit.world.raster import depth_and_ids, kernel, rasterise, to_camera

WIDTH, HEIGHT = 36, 18  # samples across and down a 4:3 image
CHUNK = 256


class Glances:
    def __init__(self, arena: Arena) -> None:
        self.arena, models = arena, [room.model for room in arena.rooms]
        vertices, faces = [model.vertices for model in models], [model.faces for model in models]
        bodies = [np.concatenate(each) for each in zip(*((m.vertex_body, m.face_body) for m in models), strict=True)]
        self._meshes = np.vstack(vertices), np.vstack(faces), *bodies
        self._spans = np.hstack([spans(vertices), spans(faces)])[arena.room_slot]
        mounts: dict[Camera, Array] = {s.camera: s.camera.at(0, 0, 0).camera_from_world for s in arena.scenarios}
        self.camera_from_robot = np.array([mounts[s.camera] for s in arena.scenarios])
        self.half_span = np.tan(np.radians(arena.robots[:, :1].astype(float)) / 2) * (1, 3 / 4)

    def __call__(self, which: Array, poses: Array, t: int = 0) -> tuple[Array, Array]:
        """Depth and body ids, both (robots, HEIGHT, WIDTH)."""
        # Stretching the camera's x and y lets one focal length serve every view, with cells that are not square.
        stretch = np.column_stack([(WIDTH, HEIGHT) / self.half_span[which] / 2, np.ones((len(which), 2))])
        cameras = stretch[..., None] * self.camera_from_robot[which] @ robot_from_world(poses)
        rooms, tracks = self._spans[which], self.arena.plans.tracks[which]
        chunks = [slice(first, first + CHUNK) for first in range(0, len(which), CHUNK)]
        drawn = fan_out(lambda c: _draw(self._meshes, rooms[c], cameras[c], tracks[c], float(t)), chunks)
        depth, ids = zip(*drawn, strict=True)
        return np.concatenate(depth), np.concatenate(ids)


def robot_from_world(poses: Array) -> Array:
    """(robots, 4, 4) transforms into each robot's frame: x ahead, y left, z up."""
    x, y, cos, sin = poses[:, 0], poses[:, 1], np.cos(poses[:, 2]), np.sin(poses[:, 2])
    transforms = np.tile(np.eye(4), (len(poses), 1, 1))
    transforms[:, 0, [0, 1, 3]] = np.column_stack([cos, sin, -cos * x - sin * y])
    transforms[:, 1, [0, 1, 3]] = np.column_stack([-sin, cos, sin * x - cos * y])
    return transforms


@kernel
def _draw(meshes: tuple[Array, ...], rooms: Array, cameras: Array, tracks: Array, t: float) -> tuple[Array, Array]:
    vertices, faces, vertex_body, face_body = meshes
    depth, ids = np.empty((len(rooms), HEIGHT, WIDTH), np.float32), np.empty((len(rooms), HEIGHT, WIDTH), np.int32)
    for n in range(len(rooms)):
        placed = vertices[rooms[n, 0] : rooms[n, 1]]
        if tracks[n].any():
            placed = placed.copy()
            for k, body in enumerate(vertex_body[rooms[n, 0] : rooms[n, 1]]):
                if tracks[n, body, 4] > 0:
                    shift_x, shift_y = shift_at(tracks[n, body], t)
                    placed[k, 0], placed[k, 1] = placed[k, 0] + shift_x, placed[k, 1] + shift_y
        points = to_camera(placed, cameras[n])
        nearness, shown = rasterise(points, faces[rooms[n, 2] : rooms[n, 3]], 1.0, WIDTH, HEIGHT, 1)
        depth[n], ids[n] = depth_and_ids(nearness[0], shown[0], face_body[rooms[n, 2] : rooms[n, 3]])
    return depth, ids
