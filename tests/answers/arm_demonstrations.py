import numpy as np


def line(tip, goal, speed=0.3, gain=3.5):
    distance = np.linalg.norm(goal - tip)
    return np.zeros(3) if distance == 0 else (goal - tip) / distance * min(speed, gain * distance)


def columns(axes, origins, tip):
    return np.column_stack([[*np.cross(a, tip - o), *a] for a, o in zip(axes, origins, strict=True)])


def stage(holding, at_cube, lifted, over_basket):
    if holding:
        return ("carry", "open")[over_basket] if lifted else "lift"
    return ("reach", "close")[at_cube]


def noise(fresh_share, first=1.0):
    def answer(rng, steps, joints, memory):
        rows = [first * rng.normal(size=joints)]
        while len(rows) < steps:
            rows.append(memory * rows[-1] + fresh_share(memory) * rng.normal(size=joints))
        return np.array(rows)

    return answer


CORRECT = {
    "line_velocity": line,
    "jacobian": columns,
    "joint_velocities": lambda j, t, d: np.linalg.inv(j.T @ j + d * d * np.eye(j.shape[1])) @ j.T @ t,
    "choose_stage": stage,
    "smooth_noise": noise(lambda m: (1 - m * m) ** 0.5),
}
WRONG = {
    "line_velocity": [
        (lambda t, w, s, g: g * (w - t), "capped"),
        (lambda t, w, s, g: np.clip(g * (w - t), -s, s), "bends"),
        (lambda t, w, s, g: s * (w - t) / np.linalg.norm(w - t), "slow down"),
        (lambda t, w, s, g: (w - t) / np.linalg.norm(w - t) * min(s, g * np.linalg.norm(w - t)), "divide by zero"),
    ],
    "jacobian": [
        (lambda a, o, t: np.hstack([np.cross(a, t - o), a]), "column"),
        (lambda a, o, t: np.hstack([np.cross(a, o - t), a]).T, "sign"),
        (lambda a, o, t: np.hstack([np.cross(a, t), a]).T, "origin"),
    ],
    "joint_velocities": [
        (lambda j, t, d: np.linalg.solve(j, t), "damping"),
        (lambda j, t, d: j.T @ np.linalg.inv(j @ j.T + d * np.eye(6)) @ t, "squared"),
        (lambda j, t, d: j.T @ np.linalg.inv(j @ j.T + d**2) @ t, "diagonal"),
    ],
    "choose_stage": [
        (lambda h, a, up, over: stage(h, a, True, over), "held but low"),
        (lambda h, a, up, over: "open" if over and up and not a else stage(h, a, up, over), "empty fingers"),
    ],
    "smooth_noise": [
        (lambda rng, steps, joints, memory: rng.normal(size=(steps, joints)), "correlation"),
        (noise(lambda m: 1 - m), "scaled"),
        (noise(lambda m: (1 - m * m) ** 0.5, first=0), "first row"),
        (lambda rng, *size: CORRECT["smooth_noise"](np.random.default_rng(), *size), "`rng`"),
    ],
}
