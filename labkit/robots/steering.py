"""Speeds from what is left of a step. Slowing in proportion keeps a late odometry message from causing overshoot."""

import math

GAIN_PER_S = 3.0
TURN_TOLERANCE_RAD, FORWARD_TOLERANCE_M = 0.015, 0.005
CREEP_RAD_S, CREEP_M_S = 0.12, 0.04  # real wheels stick below some speed


def turn_speed(target_rad: float, heading_rad: float, gain_per_s: float, top_rad_s: float) -> float:
    """The turning speed, in rad/s and left positive, that brings `heading_rad` to `target_rad` the short way round.

    It is `gain_per_s` times the angle that is left, but at most `top_rad_s` either way.
    The two angles may differ by more than a whole turn.
    """
    left_rad = math.remainder(target_rad - heading_rad, 2 * math.pi)
    return max(-top_rad_s, min(top_rad_s, gain_per_s * left_rad))


def angle_between(a_rad: float, b_rad: float) -> float:
    return abs(math.remainder(a_rad - b_rad, 2 * math.pi))


def at_least(speed: float, least: float) -> float:
    return math.copysign(max(abs(speed), least), speed)
