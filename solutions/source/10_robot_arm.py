# %% [markdown]
# # 10 On the arm
#
# Your network has only ever seen one kind of picture, and nobody minded when it drove into the table. A real arm comes
# with some other camera, standing somewhere else, and it can hurt someone. Afterwards you can
#
# - make a webcam's picture like the training camera's, and work out from four marks where the webcam stands;
# - slow a command down without bending it;
# - write the loop that drives the arm, and say what stops the arm when that loop fails.
#
# Five exercises, about 40 minutes. You need no arm: everything runs on a **twin**, a simulated xArm6 behind the same
# few calls as the real one. The last section connects a real arm, and "Run All" never moves it. We have no arm
# ourselves: that part has been tested against a mock of its controller only.

# %%
from collections import deque

import numpy as np
from IPython.display import Markdown, display

from labkit import ArmController
from labkit.arm.pictures import curves_figure
from labkit.core.budget import by_budget, default_budget
from labkit.core.figures import gallery
from labkit.core.results import markdown, table
from labkit.course.lesson import Lesson
from labkit.robots import connect
from labkit.robots.arm_camera import TAPE_M, camera_advice, pose_towards, training_pose
from labkit.robots.arm_limits import gripper_jacobian
from labkit.robots.arm_loop import run_task
from labkit.robots.arm_overlay import preview
from labkit.widgets.arm_panel import ArmPanel
from labkit.widgets.score_map import ScoreMap

# %% tags=["parameters"]
budget = default_budget()  # "smoke", "class" or "full"
student = ""  # your name: it sets the seed of your own experiment
use_mine = False  # True: your network from lesson 08, in place of the shipped one

# %%
lesson = Lesson("10_robot_arm", budget, student, solved=True)
check = lesson.check
controller = ArmController.pretrained(lesson.earlier_weights("08_visuomotor_policy", "arm-lab.safetensors", use_mine))

# %% [markdown]
# Someone has put the twin's webcam on a tripod, roughly. The green lines show where the training camera would see the
# arm, and the square in which the cube may lie. The four small dots on the table are stickers at that square's corners.

# %%
twin = connect("xarm6", trial=2, textures="dev")
roughly = pose_towards(np.array([1.3, -0.45, 0.65]), (0.38, 0.1, 0.1))
twin.place_camera(roughly)
gallery([twin.frame()[0], preview(twin, controller)[0]], ["the webcam's frame", "against the training camera"])

# %% [markdown]
# ## 1. The same field of view
#
# The network learned from squares that span about 60 degrees. This webcam spans 70 across. Squeeze its frame into a
# square, and everything has the wrong size and shape. So cut out the part that spans 60 degrees.
#
# In a pinhole camera with focal length $f$ in pixels, the middle $s$ pixels span the angle $\theta$:
#
# $$\frac{s}{2} = f \tan\frac{\theta}{2}$$
#
# The whole width and the camera's own field of view give you $f$.

# %% tags=["exercise"]
from labkit.robots.arm_camera import square_side_px

# %%
square_side_px = check(square_side_px)

# %% tags=["show"]
from labkit.robots.arm_camera import training_square

# %% [markdown]
# A frame is wider than it is high, so the square may reach past its top and bottom, and is filled with black there.
# The middle picture is right. The others are what the network gets if you believe the wrong number on the box.

# %%
believed_deg = (55, 70, 90)
gallery([training_square(twin.frame()[0], deg) for deg in believed_deg], [f"taken for {d}°" for d in believed_deg])

# %% [markdown]
# ## 2. The same place
#
# Where does the webcam stand? Its *pose* is six numbers: three for its place and three for its aim. Each sticker is a
# known point $X_i$, seen at a pixel $x_i$, and that is two equations. Four stickers give eight. So look for the pose
# that makes the **reprojection errors** small:
#
# $$\min_\text{pose} \sum_i \left\| \text{project}(X_i, \text{pose}) - x_i \right\|^2$$
#
# You supply the errors. SciPy squares them, adds them up and searches, starting from the training camera's pose.

# %% tags=["exercise"]
from labkit.robots.arm_camera import reprojection_errors

# %%
reprojection_errors = check(reprojection_errors)

# %% [markdown]
# `tape_pixels` stands in for your four clicks. Below, a helping hand shifts the tripod by what your fit asks for.

# %%
from scipy.optimize import least_squares

tripod = roughly  # the truth, which the fit is never given
twin.place_camera(tripod)
views = [preview(twin, controller)[0]]
for attempt in (1, 2):
    fit = least_squares(reprojection_errors, training_pose(), args=(TAPE_M, twin.tape_pixels()))
    print(f"Fit {attempt} is {100 * np.linalg.norm(fit.x[:3] - tripod[:3]):.0f} cm off the truth.", end=" ")
    print("Advice:", ", ".join(camera_advice(fit.x)) or "leave it")
    tripod = tripod + training_pose() - fit.x
    twin.place_camera(tripod)
gallery([*views, preview(twin, controller)[0]], ["before", "after"])

# %% [markdown]
# The fit stays a few centimetres off, because the twin's lens, like a real one, is not quite what its maker says. That
# is fine: training moved the camera by up to 10 cm each way.
#
# The orange square and the white cross are where the network sees the cube and the gripper. **Look at them before
# anything moves.** If the square sits on someone's red mug, that is where the arm would go.
#
# ## 3. Slower, but not elsewhere
#
# In simulation the joints could turn at 1.5 rad/s. Near people we allow 1 rad/s, and 25 cm/s at the fingertips. The
# easy way is to clip each joint's velocity. But the gripper's direction depends on the *ratios* of the six velocities,
# so they must all be divided by the same number:
#
# $$v' = \frac{v}{\max\left(1,\; \max_j |v_j| / \omega_\text{top},\; \|J v\| / s_\text{top}\right)}$$
#
# $J$ is lesson 07's Jacobian, so $J v$ is the tip's velocity. $\omega_\text{top}$ and $s_\text{top}$ are the limits.

# %% tags=["exercise"]
from labkit.robots.arm_limits import slowed

# %%
slowed = check(slowed)

# %% [markdown]
# Ask the gripper to move level and away from the base, too fast, and limit the command in both ways.

# %%
heights_cm = {}
limiters = {"slowed": lambda v, j: slowed(v, j[:3], 0.3, 0.25), "clipped": lambda v, j: v.clip(-0.3, 0.3)}
for name, limiter in limiters.items():
    angles_rad, heights_cm[name] = twin.joints(), []
    for _ in range(12):
        heights_cm[name].append(100 * twin.limits.tip_m(angles_rad)[2])
        motion = gripper_jacobian(angles_rad)
        angles_rad = angles_rad + 0.1 * limiter(np.linalg.solve(motion, [0.4, 0, 0, 0, 0, 0]), motion)
curves_figure(heights_cm, "step", "the tip's height (cm)")

# %% [markdown]
# The arm has its own copy of this limit, and more: a range for each joint, and a box for the gripper whose floor is the
# table. They sit inside `arm.move`, so no mistake in your loop can get past them.
#
# ## 4. The loop
#
# Until now a referee who could read the simulator ended each trial. A real arm has none, and the network never says
# "done". But you know what it told the gripper, and the joint angles say where the gripper was.

# %% tags=["exercise"]
from labkit.robots.arm_loop import released

# %%
released = check(released)

# %% [markdown]
# Now the loop itself: ten times a second, from a picture to six velocities.

# %% tags=["exercise"]
from labkit.robots.arm_loop import velocity_loop

# %%
velocity_loop = check(velocity_loop)

# %% [markdown]
# The arm moves only inside `with arm.go():`. `run_task` takes it to its starting pose, runs your loop, and records it.

# %%
twin.reset(2)
twin.place_camera(tripod)
with twin.go(seconds=20):
    run = run_task(twin, controller, lesson.folder, loop=velocity_loop)
print(f"{run.ending}, after {run.seconds:.1f} s. The simulator's marks: {twin.marks()}")
replay = ScoreMap.of_recording(run.recording)
display(replay)
replay.picture(replay.steps // 3)

# %% [markdown]
# ## 5. When the loop fails
#
# Three loops that go wrong half a second in. The last is what a killed kernel looks like from the arm's side: no more
# commands, and nobody left to say stop. It is safe only because each command is good for 0.2 s and then ends itself.

# %%
from labkit.arm.workcell import Command

faults = {
    "the camera freezes": lambda: setattr(twin, "camera_on", False),
    "the network gives NaN": lambda: twin.move(Command(np.full(6, np.nan))),
    "the loop falls silent": lambda: twin.wait(1.0),
}
speeds = {}
for name, fault in faults.items():

    def faulty_loop(arm, controller, watch, fault=fault):  # noqa: ANN001, ANN201
        for step in range(15):
            seen = arm.look(), arm.joints()
            if step == 5:
                fault()
            arm.move(controller.act(*seen))

    twin.reset(2)
    with twin.go():
        print(f"{name}: stopped because {run_task(twin, controller, save=False, loop=faulty_loop).ending}")
    twin.wait(1.0)
    twin.camera_on = True
    speeds[name] = np.abs(np.diff([state.joints_rad for state in twin.states[1:17]], axis=0)).max(axis=1) / 0.1
curves_figure(speeds, "tenths of a second; the fault is at 5", "fastest joint (rad/s)")

# %% [markdown]
# ## 6. Your experiment: a late picture
#
# One fault gets past all of this. A camera on Wi-Fi sends a new frame every tenth of a second, but each is half a
# second old when it comes, and the arm cannot tell.
#
# **Predict first:** does the task survive pictures that are 0.5 s late? Does it help to slow the arm to 40%?


# %%
class Late(ArmController):
    """Acts on the picture of `steps` steps ago, and on the joint angles of now."""

    steps = 0

    def reset(self) -> None:
        super().reset()
        self.pictures = deque(maxlen=self.steps + 1)

    def act(self, image: np.ndarray, joints: np.ndarray) -> Command:
        self.pictures.append(image)
        return super().act(self.pictures[0], joints)


late, tries, rows = Late(controller.network), by_budget(budget, 1, 8, 32), []
for steps, speed in ((0, 1.0), (5, 1.0), (5, 0.4)):
    late.steps, times_s = steps, []
    for trial in range(tries):
        with connect("xarm6", trial=trial, seed=lesson.seed, speed=speed, textures="dev") as arm:
            with arm.go(by_budget(budget, 1, 30, 30)):
                took_s = run_task(arm, late, save=False, loop=velocity_loop).seconds
            times_s += [took_s] * arm.marks()["full"]
    rows.append({"late by (s)": steps / 10, "speed": speed, "in the basket": f"{len(times_s)} of {tries}"})
    rows[-1]["median time (s)"] = f"{np.median(times_s):.1f}" if times_s else ""
Markdown(markdown(rows))

# %% [markdown] tags=["question"]
# **Written answer.** What did you predict, and what did your seed give? How far does the gripper travel while a picture
# is on its way, at each speed? What does slowing down not cure?

# %% [markdown] tags=["answer"]
# I predicted that late pictures would make the arm overshoot and miss, and that slowing it would help. At 25 cm/s the
# gripper travels 12 cm in half a second, three times the cube's width; at 40% it travels 5 cm. The table above shows
# how much of that the network could absorb. Slowing cannot cure it all: the limit only caps the speed, and the last
# centimetres are slow anyway. Nor does it slow the fingers, which the network still sees open for half a second after
# they have shut. Eight trials can show only large differences.

# %% [markdown]
# ## 7. Go and Stop
#
# This cell is the same for the twin and for a real xArm6. On the twin, click the four stickers, press **Go**, and press
# **Stop** while it moves. For a real arm, follow `docs/robots/xarm6.md` first, then fill in its address, your camera's
# number and that camera's field of view. Keep one hand on the arm's emergency stop: this button is only software.

# %%
address = None  # the twin; for a real arm, the address on its control box, in quotes
real_options = {"camera": 1, "hfov_deg": 70, "speed": 0.4}

arm = connect("xarm6", address, **(real_options if address else {"trial": 2, "textures": "dev"}))
panel = ArmPanel(arm, controller, loop=velocity_loop, save=lesson.folder)
display(panel)
panel.picture()

# %% [markdown]
# The shipped network on the twin, over the paper's grid, with every limit on and no referee:

# %%
Markdown(table("arm-twin"))

# %% [markdown]
# ## The paper, and where the lab differs
#
# | | James et al. | this lab | why |
# |---|---|---|---|
# | arm | a real one | an xArm6's twin | its model and its SDK are free, and we have no arm |
# | commands | joint velocities | the same, under speed and workspace limits | a class shares the arm |
# | evidence | trials on the real arm | trials on the twin | so we claim nothing about a real one |
#
# ## Three questions
#
# <details><summary>Why does every command carry a duration, when <code>with arm.go()</code> stops the arm?</summary>
#
# The `with` block needs a living Python and a working cable. A killed kernel runs no code, and a stop cannot cross a
# dropped link. Only the arm's own controller can notice that the commands have ceased.
# </details>
#
# <details><summary>Four corners give eight equations for six unknowns. What are the other two good for?</summary>
#
# For noticing nonsense. Three corners can nearly always be fitted exactly, however badly you clicked. With four, a
# large error that is left over shows a wrong click or a crooked square, and the panel says so.
# </details>
#
# <details><summary>The floor keeps the fingers off the table. Why can the arm still knock the basket over?</summary>
#
# The limits know the arm's joint angles and the table's height, and nothing else. Only the network knows where the
# basket is, and nothing at all knows where your hand is.
# </details>

# %%
lesson.progress()
