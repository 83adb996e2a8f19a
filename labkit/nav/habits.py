"""The numbers that make the `lab` policy bold or careful. Costs are in steps, and every number is positive."""

from typing import NamedTuple


class Habits(NamedTuple):
    contact: float = 20.0  # the cost of just touching an obstacle
    wary_m: float = 0.025  # that cost falls by a factor of e with each such gap
    doubt: float = 0.5  # the share of a reading's doubt that is added to the obstacle's size
    far_contact: float = 20.0  # `contact` and `wary_m` beyond the steps that are searched one by one
    far_wary_m: float = 0.035
    unseen: float = 4.0  # the cost of a step onto floor that no scan has shown
    turn: float = 0.3  # of each radian turned
    askew: float = 1.5  # of ending the search facing away from the route
    stay: float = 1.0  # of a step spent turning on the spot or waiting
    impatience: float = 0.5  # added to that for each recent step spent so
    own_m: float = 0.1  # an obstacle this near to the goal's outline is part of the goal
    person: float = 20.0  # the cost of just touching a person
    person_m: float = 0.18  # their radius
    person_wary_m: float = 0.04
    person_spread: float = 0.15  # how fast that grows with each step into the future, or since they were seen
    person_fade: float = 0.8  # the share of the cost that is left a step later
    turn_back: float = 0.2  # the share of it for anywhere on their line that they could have reached
    stride_m: float = 0.1  # how far they could go in a step
    sideways: float = 0.4  # how far they could stray from a line that we are unsure of, as a share of that
    far_person: float = 5.0  # `person` beyond the steps that are searched one by one
    follow: float = 0.8  # the share of a surprise that goes into a person's place
    learn: float = 0.4  # the least share of it that goes into their speed
    convincing_m: float = 0.2  # once they have come this far, that says as much about their line as their facing does
    forget: float = 0.07  # the trust that a person loses with each step out of view
