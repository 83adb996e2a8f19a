import numpy as np


def drive_complex(poses, turn, forward):
    place = poses[:, 0] + 1j * poses[:, 1] + forward * np.exp(1j * (poses[:, 2] + turn))
    return np.array([place.real, place.imag, poses[:, 2] + turn]).T


def drive_then_turn(poses, turn, forward):
    return poses + np.array([forward * np.cos(poses[:, 2]), forward * np.sin(poses[:, 2]), turn]).T


def drive_in_place(poses, turn, forward):
    poses[:] = drive_complex(poses, turn, forward)
    return poses


def places(scores, pick=np.mean):
    return np.array([(pick(np.nonzero(one == one.max())[1]) + 0.5) / one.shape[1] * 2 - 1 for one in scores])


def backwards(rewards, steps, value, discount):
    for t in reversed(range(rewards.shape[1])):
        value = np.where(t < steps, rewards[:, t] + discount * value, value)
    return value


CORRECT = {
    "drive": drive_complex,
    "best_bearing": lambda s, f: np.arctan2(-places(s), 1 / np.tan(f * np.pi / 360)),
    "collision_reward": lambda c, r, s: np.clip((c - r) / (s - r), 0, 1),
    "progress_reward": lambda d, s: (s - np.minimum(d, s)) / s,
    "every_action": lambda s, a: np.divmod(np.arange(s * a), a),
    "discounted_return": backwards,
}
WRONG = {
    "drive": [(drive_then_turn, "turns first"), (drive_in_place, "changed")],
    "best_bearing": [
        (lambda s, f: np.arctan(places(s) * np.tan(np.radians(f / 2))), "left"),
        (lambda s, f: -places(s) * np.radians(f / 2), "arctangent"),
        (lambda s, f: -np.arctan(places(s, np.min) * np.tan(np.radians(f / 2))), "tie"),
    ],
    "collision_reward": [(lambda c, r, s: (c - r) / (s - r), "capped"), (lambda c, r, s: (c / s).clip(0, 1), "radius")],
    "progress_reward": [(lambda d, s: (s - d) / s, "negative"), (lambda d, s: (s - d).clip(0), "Divide")],
    "every_action": [
        (lambda s, a: (np.tile(np.arange(s), a), np.repeat(np.arange(a), s)), "swapped"),
        (lambda s, a: np.divmod(np.arange(s * a, dtype=float), a), "integers"),
    ],
    "discounted_return": [
        (lambda r, n, v, g: backwards(r, n, 0 * v, g) + v, "discounted too"),
        (lambda r, n, v, g: r @ g ** np.arange(r.shape[1]) + g**n * v, "Ignore"),
    ],
}
