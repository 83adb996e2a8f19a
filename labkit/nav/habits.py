"""The numbers that make the `lab` policy bold or careful. Costs are in steps, and every number is positive."""

from typing import NamedTuple


class Habits(NamedTuple):
    contact: float = 8.0  # the cost of just touching an obstacle
    wary_m: float = 0.022  # that cost falls by a factor of e with each such gap
    doubt: float = 0.35  # the share of a reading's doubt that is added to the obstacle's size
    far_contact: float = 11.0  # `contact` and `wary_m` beyond the steps that are searched one by one
    far_wary_m: float = 0.028
    unseen: float = 7.0  # the cost of a step onto floor that no scan has shown
    turn: float = 0.3  # of each radian turned
    askew: float = 1.4  # of ending the search facing away from the route
    stay: float = 1.0  # of a step spent turning on the spot or waiting
    impatience: float = 0.3  # added to that for each recent step spent so
    own_m: float = 0.11  # an obstacle this near to the goal's outline is part of the goal
    person: float = 40.0  # the cost of being sure to touch a person
    far_person: float = 12.0  # the same, beyond the steps that are searched one by one
    person_fade: float = 0.8  # the share of that cost that is left a step later
    person_m: float = 0.2  # a person's radius
    person_wary_m: float = 0.06  # give or take this
    turn_back: float = 0.06  # the chance that they turn back in any one step
    veer: float = 0.06  # how far their heading wanders in a step, in radians
    shake_m: float = 0.015  # and their place
    range_error_m: float = 0.04  # how wrong a sighting's distance may be, close by
    side_error_m: float = 0.04  # and its place from side to side
    facing: float = 1.5  # how much the way that they seem to face says about the way that they walk
    stranger: float = 0.001  # a sighting that fits worse than this is of somebody new
    forget: float = 0.03  # the trust that a person loses with each step out of view
