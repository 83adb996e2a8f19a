"""The mobile robots' cameras and sizes, from their makers' models. None was measured on hardware."""

from dataclasses import dataclass

from labkit.core.arrays import Size
from labkit.world.camera import Camera


@dataclass(frozen=True)
class Body:
    camera: Camera
    radius_m: float
    frame_px: Size = (168, 126)  # in the shape of the camera's image


BODIES = {
    "turtlebot2": Body(Camera(hfov_deg=60.0, height_m=0.297), 0.178),
    "turtlebot3": Body(Camera(hfov_deg=62.2, height_m=0.103), 0.22),
    "turtlebot4": Body(Camera(hfov_deg=71.6, height_m=0.244), 0.175, (140, 140)),
}
