"""DIViS: a mobile robot that reaches a goal without collisions."""
