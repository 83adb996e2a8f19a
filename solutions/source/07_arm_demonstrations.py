# %% [markdown]
# # 07 Demonstrations for an arm
#
# An arm must find a red cube, pick it up and drop it in a blue basket, from nothing but a camera and its own joint
# angles. James, Davison and Johns (2017) taught a network to do that without one real image. Their trick: **in a
# simulator we know where everything is**, so a short script can do the task, thousands of times, and a network can
# learn to copy it.
#
# In this lesson you write that script, the *expert*. Lesson 08 trains the network. Afterwards you can
#
# - move a gripper along a straight line by commanding six motors;
# - write a task as five stages that recover from mistakes by themselves;
# - say why good demonstrations must contain mistakes.
#
# Five exercises, about 40 minutes, with no long waits. You need vectors, matrices and the cross product.

# %%
from dataclasses import replace

import numpy as np
from IPython.display import Markdown, display

from labkit.arm.demonstrations import join, labelled, load_demonstrations
from labkit.arm.episodes import run_episode, score
from labkit.arm.kinematics import GRIPPER, grasp_point, link_poses
from labkit.arm.layout import HOME_RAD, WORKCELL, draw_layout
from labkit.arm.looks import draw_look, photograph
from labkit.arm.mishaps import Clumsy
from labkit.arm.pictures import curves_figure, filmstrip, paths_figure
from labkit.arm.trials import film
from labkit.arm.workcell import STEP_S, Command, State
from labkit.core.arrays import Array
from labkit.core.budget import by_budget, default_budget
from labkit.core.figures import gallery
from labkit.core.parallel import seeded
from labkit.core.results import markdown
from labkit.course.lesson import Lesson
from labkit.widgets.replay import Replay

# %% tags=["parameters"]
budget = default_budget()  # "smoke", "class" or "full"
student = ""  # your name: it sets the seed of your own experiment

# %%
lesson = Lesson("07_arm_demonstrations", budget, student, solved=True)
check = lesson.check

# %% [markdown]
# Here is one of the demonstrations that come with the lab, seen through the robot's camera.

# %%
shipped = load_demonstrations()
steps = np.linspace(0, (shipped.columns["seed"] == shipped.columns["seed"][0]).sum() - 1, 5).astype(int)
rng = seeded("lesson 07", 3)
look = draw_look(rng, shipped.states(0), WORKCELL.without("colours", "textures", "light"))
gallery([photograph(shipped.states(step), look, rng, 256) for step in steps], [f"{t:.1f} s" for t in steps * STEP_S], 5)

# %% [markdown]
# The arm is an xArm6, simulated by PyBullet. Ten times a second we send it a `Command`: six joint velocities, and
# "open", "close" or `None` for the gripper. Only friction holds the cube, so a bad grasp drops it. In the world's
# frame, $x$ points from the arm towards the camera, $y$ to the arm's left and $z$ up. The *tip* is the point between
# the fingers.
#
# ## 1. A straight line
#
# Suppose that we could steer the tip directly. It is at $p$ and should go to a waypoint $w$. What velocity gets it
# there on a straight line, without overshooting?
#
# $$v = k\,(w - p), \quad \text{shortened to length } s \text{ if it is longer}$$
#
# The gain $k$ (per second) makes the tip slow down as it arrives, and $s$ is the top speed.

# %% tags=["exercise"]
from labkit.arm.expert import line_velocity

# %%
line_velocity = check(line_velocity)

# %%
tip_m, waypoint_m, speeds = np.array([0.3, 0.0, 0.25]), np.array([0.55, 0.2, 0.05]), []
for _ in range(25):
    velocity = line_velocity(tip_m, waypoint_m)
    tip_m = tip_m + STEP_S * velocity
    speeds.append(np.linalg.norm(velocity))
curves_figure({"your line": np.array(speeds)}, "step", "speed (m/s)")

# %% [markdown]
# ## 2. What each joint does to the tip
#
# We cannot steer the tip; we can only turn joints. Think of a door: turn it at 1 rad/s, and the handle moves at right
# angles to both the hinge and the door, faster the farther it is from the hinge. For joint $j$, with unit axis $a_j$
# through the point $o_j$, and the tip at $p$:
#
# $$\text{tip's velocity} = a_j \times (p - o_j), \qquad \text{gripper's angular velocity} = a_j$$
#
# Stack those six numbers into one column for each joint, and you have the **Jacobian** $J$. The joints' effects add up,
# so joint velocities $\dot q$ move the gripper with the six numbers $J \dot q$, which are called a *twist*.

# %% tags=["exercise"]
from labkit.arm.kinematics import jacobian

# %%
jacobian = check(jacobian)

# %% [markdown]
# Test it on the arm: nudge every joint a little, and compare your prediction with where the tip really goes.
# `link_poses` gives each link's position and orientation as a 4x4 matrix.


# %%
def arm_jacobian(joints_rad: Array) -> Array:
    poses = link_poses(joints_rad)
    return jacobian(poses[1:GRIPPER, :3, 2], poses[1:GRIPPER, :3, 3], grasp_point(poses))


home, nudge = np.array(HOME_RAD), rng.normal(0, 0.01, 6)
print("predicted (mm):", (1000 * arm_jacobian(home) @ nudge)[:3].round(2))
print("actual (mm):   ", (1000 * (grasp_point(link_poses(home + nudge)) - grasp_point(link_poses(home)))).round(2))

# %% [markdown]
# ## 3. Inverse kinematics
#
# We want the opposite: given a twist $t$, which joint velocities make it? $\dot q = J^{-1} t$ works until the arm is
# stretched out. There no joint can move the tip any farther, $J$ has almost no inverse, and the velocities explode.
# **Damped least squares** accepts a small error in return for sane speeds. It minimises
# $\lVert J\dot q - t\rVert^2 + \lambda^2 \lVert\dot q\rVert^2$, whose solution is
#
# $$\dot q = J^\top \left(J J^\top + \lambda^2 I\right)^{-1} t$$
#
# where $\lambda$ is the damping and $I$ the 6x6 identity.

# %% tags=["exercise"]
from labkit.arm.expert import joint_velocities

# %%
joint_velocities = check(joint_velocities)

# %% [markdown]
# Ask the tip to keep moving forwards, past the end of the arm's reach. Then try other dampings: what does a large one
# cost?

# %%
fastest = {}
for damping in (0.001, 0.02, 0.1):
    joints_rad, history = home, []
    for _ in range(300):
        velocities = joint_velocities(arm_jacobian(joints_rad), np.array([0.2, 0, 0, 0, 0, 0]), damping)
        joints_rad = joints_rad + 0.01 * velocities
        history.append(np.abs(velocities).max())
    fastest[f"damping {damping}"] = np.log10(history)
curves_figure(fastest, "time (hundredths of a second)", "fastest joint, log10 of rad/s")

# %% [markdown]
# ## 4. Five stages
#
# The paper splits the task in five:
#
# | stage | when | what the arm does |
# |---|---|---|
# | `"reach"` | it holds nothing, and is not at the cube | goes to a point above the cube, then down |
# | `"close"` | it holds nothing, and is at the cube | closes the fingers |
# | `"lift"` | it holds the cube, and is too low | goes straight up |
# | `"carry"` | it holds the cube high, away from the basket | goes to a point above the basket |
# | `"open"` | it holds the cube high, over the basket | lets go |
#
# We could count through them, one to five. But what if the cube slips out in stage four? Our expert keeps no count: it
# reads its stage from the state at every step.

# %% tags=["exercise"]
from labkit.arm.expert import choose_stage

# %%
choose_stage = check(choose_stage)

# %% [markdown]
# The rest of the expert is below. Read it, and find your four functions in it. The last three numbers of the twist
# turn the gripper back to pointing down.

# %% tags=["show"]
from labkit.arm.expert import stage_of

# %% tags=["show"]
from labkit.arm.expert import expert

# %%
layout = draw_layout(seeded("lesson 07", lesson.seed))
clean = run_episode(layout, expert)
print(score(clean), "in", len(clean.commands), "steps, ending in stage", stage_of(clean.states[-1]))
paths_figure({"your expert": clean})

# %% [markdown]
# The path bends a little, because a command lasts 0.1 s and, in half of the episodes, arrives one step late.
#
# Press Play, or move the slider with the arrow keys. In which stage does the arm spend most of its time?

# %%
replay = Replay(film(clean, lesson.seed))
display(replay)
replay.picture()

# %% [markdown]
# ## 5. Demonstrations need mistakes
#
# A network that copies this expert will be slightly wrong, and drift off the expert's line. If it has only ever seen
# the line, it has no idea what to do beside it, so it drifts farther. The cure: **disturb the arm while recording, but
# store the command that the undisturbed expert would give**. The data then shows the way back.
#
# Noise that is new at every step averages out before the arm has gone anywhere. We need noise $n_t$ that drifts:
#
# $$n_0 = \varepsilon_0, \qquad n_t = m\, n_{t-1} + \sqrt{1 - m^2}\; \varepsilon_t$$
#
# Each $\varepsilon_t$ is a fresh standard normal number from `rng`, and $m$ is the memory, from 0 to 1. The square root
# keeps the variance at 1.

# %% tags=["exercise"]
from labkit.arm.mishaps import smooth_noise

# %%
smooth_noise = check(smooth_noise)

# %% [markdown]
# `Clumsy` adds your noise to your expert's velocities. It also misjudges the cube on some first attempts, loses some
# gripper commands and now and then drops the cube. As in the paper, we keep only the episodes that succeed.

# %%
attempts = []
for number in range(by_budget(budget, 4, 24, 100)):
    rng = seeded("clumsy", lesson.seed, number)
    attempts.append(run_episode(draw_layout(rng), Clumsy(expert, rng, smooth_noise(rng, 120, 6, 0.8)), max_steps=120))
kept = [episode for episode in attempts if score(episode)["full"]]
mine = join([labelled(episode, number, teacher=expert) for number, episode in enumerate(kept)])
print(f"Kept {mine.episodes} of {len(attempts)} attempts: {len(mine)} labelled steps.")
print(f"The shipped set was made the same way: {shipped.episodes} episodes, {len(shipped)} steps.")

longest = max(kept, key=lambda episode: len(episode.commands))
display(paths_figure({"the longest success": longest}))
filmstrip(film(longest, lesson.seed), count=6)

# %% [markdown]
# ## 6. One state, many pictures
#
# Your demonstrations hold no images, only states. A picture is drawn when training asks for one, in a new *look* each
# time, as in lesson 01. Here is a single step of your data, twelve times, as the network will see it. What stays the
# same?

# %%
state = mine.states(8)
gallery([photograph(state, draw_look(rng, state), rng) for _ in range(12)], columns=6)

# %%
Markdown(markdown(WORKCELL.rows()))

# %% [markdown]
# ## Your experiment: how well must the network see?
#
# The expert knows exactly where the cube is; a network will not. Give your expert a wrong idea of the cube's position,
# either sideways ($y$, the direction in which the fingers close) or in depth ($x$, along the fingers' 3 cm width).
# The cubes are 3 to 5 cm wide, and the fingers open to 8.5 cm.
#
# **Predict first:** at what error does the success rate fall below a half, in each direction? Then run the cell.


# %%
def succeeds(error_m: Array, number: int) -> bool:
    def misled(state: State) -> Command:
        return expert(replace(state, cube_m=state.cube_m + error_m))

    return score(run_episode(draw_layout(seeded("misled", lesson.seed, number)), misled, max_steps=80))["full"]


tries, rows = by_budget(budget, 1, 8, 32), []
for error_cm in (1, 2, 3, 4):
    row = {"error (cm)": str(error_cm)}
    for name, direction in (("sideways", np.array([0, 0.01, 0])), ("in depth", np.array([0.01, 0, 0]))):
        row[name] = f"{sum(succeeds(error_cm * direction, number) for number in range(tries))} of {tries}"
    rows.append(row)
Markdown(markdown(rows))

# %% [markdown] tags=["question"]
# **Written answer.** What did you predict, and what did your seed give? One pixel of the network's image covers about
# 1 cm of the table. From your table, how many pixels may the network be wrong by, and why?

# %% [markdown] tags=["answer"]
# I predicted 2 cm sideways, the gap between an open finger and a 4 cm cube, and 3 cm in depth, half the cube plus most
# of half a finger. Depth was about right: successes thin out at 3 cm and are gone at 4. Sideways I was too gloomy: 3 cm
# still works, presumably because a finger that grazes the cube pushes it inwards, and only at 4 cm does it land on top.
# With 8 tries a cell, a difference of one or two successes means little. To be safe in both directions, the network
# must place the cube, relative to the gripper, to within about two pixels.

# %% [markdown]
# ## The paper, and where the lab differs
#
# | | James et al. | this lab | why |
# |---|---|---|---|
# | expert | plans a line, then follows it | aims anew at every step | it can label any state, and regrasp |
# | disturbances | random start pose | also noise, misses, drops and delay | the data shows how to recover |
# | data | a million stored images | states, drawn on demand | 3 MB, and a new look for every frame |
# | clutter | primitive shapes | the same, but only drawn: the arm passes through them | one episode serves any look |
#
# ## Three questions
#
# <details><summary>Why label a disturbed state with the clean command, and not with the one that was sent?</summary>
#
# The network copies its labels. Noisy labels would teach it to shake; clean labels in disturbed states teach it to
# return.
# </details>
#
# <details><summary>The cube slips out during "carry". What does your expert do, and which line makes it so?</summary>
#
# `holding` becomes false, so `choose_stage` returns "reach": it opens the fingers and fetches the cube from wherever it
# fell.
# </details>
#
# <details><summary>If the expert is this good, why train a network at all?</summary>
#
# The expert reads the cube's position and the contact forces from the simulator. A real robot has only pixels and joint
# angles.
# </details>

# %%
lesson.progress()
