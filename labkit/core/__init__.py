"""Files, weights, training and fan-out: what every other part needs."""
