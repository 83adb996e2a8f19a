"""The numbers that make the `lab` policy bold or careful. Costs are in steps, and every number is positive."""

from typing import NamedTuple


class Habits(NamedTuple):
    contact: float = 6.0  # the cost of just touching an obstacle
    wary_m: float = 0.029  # that cost falls by a factor of e with each such gap
    doubt: float = 0.25  # the share of a reading's doubt that is added to the obstacle's size
    aging_m: float = 0.0025  # and this much for each step since, as the wheels slip
    far_contact: float = 6.0  # `contact` and `wary_m` beyond the steps that are searched one by one
    far_wary_m: float = 0.038
    unseen: float = 6.5  # the cost of a step onto floor that no scan has shown
    turn: float = 0.25  # of each radian turned
    askew: float = 2.0  # of ending the search facing away from the route
    stay: float = 1.0  # of a step spent turning on the spot or waiting
    impatience: float = 0.2  # added to that for each recent step spent so
    own_m: float = 0.13  # an obstacle this near to the goal's outline is part of the goal
    person: float = 26.0  # the cost of being sure to touch a person
    far_person: float = 10.0  # the same, beyond the steps that are searched one by one
    person_fade: float = 0.77  # the share of that cost that is left a step later
    person_m: float = 0.22  # a person's radius
    person_wary_m: float = 0.07  # give or take this
    turn_back: float = 0.037  # the chance that they turn back in any one step
    veer: float = 0.05  # how far their heading wanders in a step, in radians
    shake_m: float = 0.013  # and their place
    range_error_m: float = 0.048  # how wrong a sighting's distance may be, close by
    side_error_m: float = 0.032  # and its place from side to side
    facing: float = 2.1  # how much the way that they seem to face says about the way that they walk
    stranger: float = 0.001  # a sighting that fits worse than this is of somebody new
    forget: float = 0.027  # the trust that a person loses with each step out of view
