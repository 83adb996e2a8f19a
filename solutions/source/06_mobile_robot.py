# %% [markdown]
# # 06 A mobile robot
#
# So far a step was arithmetic: add 15 degrees, add 0.2 m. A robot has no such command. It takes **speeds**, its wheels
# slip, its pictures are bytes that arrive late, and if your program dies it may simply keep going. Today you build
# what lies between the navigator and the wheels.
#
# After this lesson you will be able to
#
# - turn a robot's messages into images and poses, and speeds into its commands;
# - close a turn on odometry, and say what delay does to a control loop;
# - drive to a goal with your own loop, and say who stops the robot when that loop cannot.
#
# There are five exercises, and it takes about 60 minutes. You need no robot: you drive a **twin**, a simulated
# TurtleBot that speaks the real one's messages. The last cell that drives it drives a real one too.

# %%
import math
from functools import partial

import matplotlib.pyplot as plt
import numpy as np

from labkit.core.budget import by_budget, default_budget
from labkit.course.lesson import Lesson
from labkit.robots import connect
from labkit.robots.loop import navigate, navigator_for
from labkit.robots.messages import header_at
from labkit.robots.safety import Stopped
from labkit.robots.trials import judge, scenarios_for
from labkit.widgets.drawing import draw_path, draw_robot, draw_room
from labkit.widgets.plots import bars, gallery
from labkit.widgets.robot_panel import RobotPanel

# %% tags=["parameters"]
budget = default_budget()  # "smoke", "class" or "full"
student = ""  # your name: it sets the seed of your own experiment

# %%
lesson = Lesson("06_mobile_robot", budget, student, solved=True)
check = lesson.check

# %% [markdown]
# Most robots run **ROS**, in which programs exchange **messages** on named **topics**: the camera publishes images on
# one topic, and the wheels listen for commands on another. Your laptop needs no ROS. A program on the robot, the
# **bridge**, passes messages to and fro as dictionaries. `connect` with no address gives the twin, and its
# **preflight** checks each topic before anything moves.

# %%
robot = connect("turtlebot3")
print(*robot.preflight(), sep="\n")

# %% [markdown]
# ## From bytes to a picture
#
# An image message is a long row of bytes, and a few fields that say how to read it. Is reshaping them enough?

# %%
frame = robot.video.frame.message
print({field: frame[field] for field in ("encoding", "width", "height", "step")}, len(frame["data"]), "bytes")
frame_bytes = np.frombuffer(frame["data"], np.uint8)
naive = frame_bytes[: frame["height"] * frame["width"] * 3].reshape(frame["height"], frame["width"], 3)
gallery([naive], ["just reshaped"])

# %% [markdown]
# No: `step`, the number of bytes from one row to the next, is more than three times the width. Many cameras **pad**
# their rows. Channel $c$ of the pixel in row $r$ and column $u$, with $C$ channels to a pixel, is byte number
#
# $$r \cdot \text{step} + u \cdot C + c$$

# %% tags=["exercise"]
from labkit.robots.images import unpack_rows

# %%
unpack_rows = check(unpack_rows)

# %% [markdown]
# The encoding says `bgr8`: blue comes first. Forget that, and nothing fails. The networks just see another world.

# %%
unpacked = unpack_rows(frame_bytes, frame["height"], frame["width"], frame["step"], 3)
gallery([unpacked, unpacked[..., ::-1]], ["your rows, taken for RGB", "your rows, read as BGR"])

# %% [markdown]
# ## From speeds to a command
#
# A wheeled base takes a **Twist**: a speed along each of its three axes, and a turning speed about each. It can follow
# only two of the six: along $x$, which points ahead, and about $z$, which points up. Newer robots want the Twist
# wrapped, with a **header** that says when it was sent: a **TwistStamped**.

# %% tags=["exercise"]
from labkit.robots.messages import twist_message

# %%
twist_message = check(twist_message)

# %% [markdown]
# Send each kind for two seconds, straight to a twin's topic. (Only do this to a twin: it goes round every safety rule.)

# %%
for kind, header in (("geometry_msgs/Twist", None), ("geometry_msgs/TwistStamped", header_at(0, ros=2))):
    twin = connect("turtlebot3").twin
    wire = twin.link()
    wire.advertise("/cmd_vel", kind)
    for _ in range(40):
        wire.publish("/cmd_vel", twist_message(0.0, 0.5, header))
        wire.sleep(0.05)
    print(f"{kind}: it turned {abs(math.degrees(twin.chassis.odometry[2])):.0f} degrees")

# %% [markdown]
# The wrong kind gives no error. The robot just stands there, which is why the preflight asks for the type.
#
# ## Where am I?
#
# The base counts its wheels' turns and adds them up to a pose: its **odometry**. The message gives the orientation as
# a unit **quaternion** $(x, y, z, w)$, four numbers that describe any rotation in space. You need only one fact about
# it. The rotation takes the robot's own $x$ axis, "ahead", to the vector
#
# $$\big(1 - 2(y^2 + z^2),\;\; 2(xy + wz),\;\; 2(xz - wy)\big)$$

# %% tags=["exercise"]
from labkit.robots.messages import heading_of

# %%
heading_of = check(heading_of)

# %% [markdown]
# Spin for 20 seconds, and compare your heading with the truth, which only a simulator has. From here on, motion goes
# through the robot object: it moves only inside `with robot.go():`, and `command` holds its speeds for 0.05 s.

# %%
spinner, odometry_heard, headings = connect("turtlebot3"), [], []
spinner.twin.link().subscribe("/odom", "nav_msgs/Odometry", odometry_heard.append)
with spinner.go():
    for _ in range(400):
        spinner.command(0.0, 1.0)
        truly_rad = spinner.twin.chassis.pose[2] - spinner.twin.scenario.start[2]
        headings.append((heading_of(odometry_heard[-1]["pose"]["pose"]["orientation"]), truly_rad))
by_odometry, truly = np.transpose(headings)
_, (left, right) = plt.subplots(1, 2, figsize=(9, 2.6), layout="constrained")
left.plot(0.05 * np.arange(400), np.degrees(by_odometry), color="#0072b2")
right.plot(0.05 * np.arange(400), np.degrees(np.unwrap(by_odometry - truly)), color="#d55e00")
left.set(xlabel="time (s)", ylabel="your heading (degrees)")
right.set(xlabel="time (s)", ylabel="its error (degrees)")
plt.show()

# %% [markdown]
# Two things to remember. The heading **jumps** from 180 to -180 degrees, though the robot does nothing special. And
# its error **grows**, since wheels slip and are never quite the size in the manual. So trust odometry for one step,
# and then look again.
#
# ## Closing a turn
#
# "Turn at 1 rad/s for 0.8 s" ends wherever the battery and the Wi-Fi leave it. Better is to measure what is left,
# and to turn at a speed in proportion to it. With the target heading $\theta^*$, the measured one $\theta$, a **gain**
# $k$ and a top speed $\omega_{max}$:
#
# $$\omega = \text{clip}\big(k \cdot \text{wrap}(\theta^* - \theta),\; -\omega_{max},\; \omega_{max}\big)$$
#
# where wrap adds or takes away whole turns until the angle is between $-\pi$ and $\pi$.

# %% tags=["exercise"]
from labkit.robots.steering import turn_speed

# %%
turn_speed = check(turn_speed)

# %% [markdown]
# A higher gain should get there sooner. But over Wi-Fi, the heading that you read is from a moment ago.
# **Predict** first: with your delay, printed below, which of the gains 1, 3 and 10 settles at 45 degrees first?

# %%
delay_ticks = int(np.random.default_rng(lesson.seed).integers(3, 6))
print(f"Your odometry is {0.05 * delay_ticks:.2f} s late.")

# %%
_, charts = plt.subplots(1, 2, figsize=(9, 2.8), sharey=True, layout="constrained")
for chart, late in zip(charts, (0, delay_ticks), strict=True):
    for gain, style in ((1, ":"), (3, "-"), (10, "--")):
        with connect("turtlebot3") as turner, turner.go():
            history = [0.0] * (late + 1)
            for _ in range(80):
                turner.command(0.0, turn_speed(math.radians(45), history[-1 - late], gain, 1.0))
                history.append(turner.pose[2])
        chart.plot(0.05 * np.arange(81), np.degrees(history[late:]), style, label=f"gain {gain}")
    chart.axhline(45, color="grey", linewidth=0.5)
    chart.set(title=f"odometry {0.05 * late:.2f} s late", xlabel="time (s)")
charts[0].set(ylabel="heading (degrees)")
charts[0].legend()
plt.show()

# %% [markdown] tags=["question"]
# **Written answer.** What did you predict, and what happened? Explain the highest gain's curve. Then find roughly the
# gain at which your robot no longer settles, and multiply it by your delay.

# %% [markdown] tags=["answer"]
# With no delay the highest gain is first. With it, that gain swings for ever. At the target the robot still
# reads an old heading and turns on at nearly full speed, and so again on the way back. Gain 1 creeps, and gain 3 is
# first. The swinging stops dying out when gain times delay is about 1.3. Theory says $\pi / 2$, but the loop's
# own period and the motors' ramp add to the delay.

# %% [markdown]
# ## The loop
#
# `robot.move(turn_rad, forward_m)` closes a turn like this, then a straight part in the same way, and stands still.
# `robot.look()` waits for a frame taken **after** you asked, because the newest one that has arrived still shows the
# middle of the step. There is no referee now: only the navigator can say that it has arrived, or has lost its goal.

# %% tags=["exercise"]
from labkit.robots.loop import control_loop

# %%
control_loop = check(control_loop)

# %% [markdown]
# Your loop and your turns now drive the twin in new rooms. The simulator counts a success if the robot halts by itself
# within 0.5 m of its goal, and has touched nothing.

# %%
navigator = navigator_for(robot)
trials = []
for scenario in scenarios_for("turtlebot3", by_budget(budget, 2, 24, 100), "dev", lesson.seed):
    with connect("turtlebot3", scenario=scenario) as driven, driven.go():
        driven.move = partial(driven.move, steer=turn_speed)
        outcome = navigate(driven, driven.twin.goal_box(), navigator, save=False, loop=control_loop)
        trials.append(judge(driven.twin, outcome))

_, rooms = plt.subplots(1, min(4, len(trials)), figsize=(11, 2.8), layout="constrained")
for room, trial in zip(rooms, trials, strict=False):
    draw_room(room, trial.scenario)
    draw_path(room, trial.trail, trial.result)
    draw_robot(room, trial.trail[-1], trial.scenario.radius_m)
    room.set_title(f"{trial.result}, after {trial.run.seconds:.0f} s", fontsize=9)
plt.show()
bars(["your loop on the twin"], [sum(trial.result == "arrived" for trial in trials)], len(trials))

# %% [markdown]
# ## Who stops it?
#
# Your loop has no safety code, and needs none. The robot object limits every speed, and watches the camera, the
# odometry, the bumper and the clock. Here is a loop that wants to go on for ever, and a camera that dies.

# %%
try:
    with robot.go():
        for tick in range(10_000):
            robot.command(0.0, 99.0)
            if tick == 20:
                robot.twin.muted.add(robot.twin.camera_topic)
except Stopped as error:
    print(error)

# %% [markdown]
# But that code runs on your laptop. What if the kernel is killed, or the Wi-Fi drops? Then only the robot can help
# itself. Some bases stop when commands cease. A TurtleBot3 under ROS 2 keeps its last command **for ever**, so labkit
# refuses to drive one unless a small **watchdog** runs on the robot. On a twin we can take it away.

# %%
plt.figure(figsize=(6, 2.6))
for label, style in (("with the watchdog", "-"), ("without", "--")):
    with connect("turtlebot3") as doomed, doomed.go():
        for _ in range(10):
            doomed.command(0.2, 0.0)
        doomed.link.cut()
        if label == "without":
            doomed.twin.watchdog = None
        speeds_m_s = []
        for _ in range(150):
            doomed.twin.advance(0.01)
            speeds_m_s.append(doomed.twin.chassis.speed_m_s)
    plt.plot(0.01 * np.arange(150), speeds_m_s, style, label=label)
plt.gca().set(xlabel="time since the link dropped (s)", ylabel="speed (m/s)")
plt.legend()
plt.show()

# %% [markdown]
# ## Drive it
#
# Drag a box around something, or choose a category, and press **Go**. Press **Stop** on the way, too. The twin runs at
# twice its real speed, and each run is recorded.
#
# **With a real robot**, follow its page in the course's `docs/robots`, then set `robot_name` and `url`. Nothing else
# changes. Running the cell only looks: the robot moves when you press Go, and not if a classmate is driving it.

# %%
robot_name, url = "turtlebot3", None  # such as "ws://192.168.1.20:9090"
panel = RobotPanel(connect(robot_name, url), loop=control_loop)
panel

# %%
panel.picture()

# %% [markdown]
# ## What the paper did
#
# DIViS ran its simulation-trained policy on a real TurtleBot2 and TurtleBot3, with no further training. We differ:
#
# - Our results are from a twin, which shares its renderer with training. The twin tests the wheels, the delays and the
#   stops, but not the visual gap. This course's code has been run on no hardware.
# - Our navigator must also decide when it has arrived.
# - Our robot stands still to look. That is slow, but then a frame's delay cannot matter.
#
# ## Questions
#
# <details><summary>1. The robot's clock is not your laptop's. How can labkit tell that a frame is old?</summary>
#
# It never compares the two clocks. It compares the frame's stamp with the odometry's, which are both the robot's. On
# the laptop's clock it times how long nothing has come, and how long a ping takes there and back.
# </details>
#
# <details><summary>2. Why is `try: ... finally: robot.stop()` not enough?</summary>
#
# A killed process runs no `finally`, and over a dead link the stop never arrives. Whatever stops the robot must be on
# the robot, and must act on silence.
# </details>
#
# <details><summary>3. A robot with no bumper spins its wheels against a wall. What does it believe?</summary>
#
# That it is driving: odometry counts wheel turns, not progress. Only the camera shows that nothing changes.
# </details>

# %%
lesson.progress()
