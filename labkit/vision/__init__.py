"""Perception: one frozen backbone feeds the Collision Net, the Semantic Net and optical flow."""
