"""Twins and real machines behind one interface, with the safety rules inside the robot object."""

from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labkit.robots.profiles import Profile


def connect(robot: "str | Profile", url: str | None = None, **options: Any) -> Any:
    """The robot at `url`, or its twin if there is none. Nothing moves before `go`.

    robot: turtlebot2, turtlebot3, turtlebot4, xarm6, or a `Profile` of your own.
    options: for a mobile robot, fields of its `Profile` to change, and for a twin also arguments of `Twin`.
    """
    if robot == "xarm6":
        from labkit.robots.xarm import connect_arm

        return connect_arm(url, **options)

    from labkit.core.errors import LabError
    from labkit.robots.link import Rosbridge
    from labkit.robots.mobile import MobileRobot
    from labkit.robots.profiles import Profile, profile_of

    changes = {field.name: options.pop(field.name) for field in fields(Profile) if field.name in options}
    profile = replace(profile_of(robot), **changes)
    if url is None:
        from labkit.robots.twin import Twin

        return MobileRobot(profile, Twin(profile, **options).link())
    if options:
        raise LabError(f"A real robot takes only its profile's fields as options, not {', '.join(options)}.")
    return MobileRobot(profile, Rosbridge(url))
