"""Perception: one frozen backbone feeds the Collision Net and the Semantic Net; optical flow joins the frames."""
