"""Twins and real machines behind one interface, with the safety rules inside the robot object."""
