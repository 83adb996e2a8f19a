# %% [markdown]
# # 04 Dense rollouts
#
# The robot can see where its goal is and where the obstacles are. Why not just drive at the goal? In this lesson you
# find out, and then build what DIViS does about it: in every state, **try every action** in the simulator and record
# how well it went. Those numbers are what the policy of lesson 05 learns from.
#
# After this lesson you will be able to
#
# - move a robot and score each of its steps with the paper's two rewards;
# - build the paper's goal-matching baselines, and say why they fail;
# - estimate the value of every action by Monte Carlo rollouts.
#
# There are six exercises, and it takes about 75 minutes. No network is trained today.

# %%
import matplotlib.pyplot as plt
import numpy as np

from labkit.core.budget import by_budget, default_budget
from labkit.course.lesson import Lesson
from labkit.nav.arena import Arena, Outcome
from labkit.nav.baselines import matching, random_policy
from labkit.nav.episodes import run_episodes, share
from labkit.nav.motion import ACTIONS, FORWARD_M, MAX_STEPS, STOP, TURNS_RAD
from labkit.nav.rewards import DISCOUNT
from labkit.nav.rollouts import Reward
from labkit.nav.scenarios import benchmark
from labkit.nav.senses import COLLISION, GOAL, GeometrySenses
from labkit.widgets.plots import bars, gallery, top_view
from labkit.widgets.tree import RolloutTree
from labkit.world.render import render

# %% tags=["parameters"]
budget = default_budget()  # "smoke", "class" or "full"
student = ""  # your name: it sets the seed of your own experiment

# %%
lesson = Lesson("04_dense_rollouts", budget, student, solved=True)
check = lesson.check

# %% [markdown]
# A **policy** is a rule that picks an action from what the robot sees. A **state** is the robot's situation at one
# step, and an **episode** is one drive from start to end.
#
# A **scenario** is a room, a goal and a start. An `Arena` holds many, and moves all their robots at once: `which` says
# which scenario each robot is in. To keep perception out of it, today's maps are **perfect**, computed from the room's
# geometry, at the 6 x 12 cells that a policy sees.

# %%
arena = Arena(benchmark("dev", episodes=by_budget(budget, 8, 100, 320)))
senses = GeometrySenses(arena)
which = np.arange(len(arena))
maps = senses(which, arena.starts, arena.starts)

busiest = int(maps[:, COLLISION].sum(axis=(1, 2)).argsort()[-len(arena) // 10])  # a start with something close by
scenario = arena.scenarios[busiest]
image = render(scenario.scene(), scenario.camera.at(*scenario.start), (320, 240)).rgb
gallery([image, maps[busiest, COLLISION], maps[busiest, GOAL]], ["camera", "obstacle within 1 m", scenario.category], 3)

# %% [markdown]
# ## Moving
#
# A pose is a position $(x, y)$ and a heading $\theta$. There are eight actions: seven turns $\tau$ from 45 degrees left
# to 45 degrees right, each followed by $s = 0.2$ m forward, and one that stands still. The robot turns **first**:
#
# $$\theta' = \theta + \tau, \qquad x' = x + s\cos\theta', \qquad y' = y + s\sin\theta'$$

# %% tags=["exercise"]
from labkit.nav.motion import drive

# %%
drive = check(drive)

# %% [markdown]
# Repeat each action six times. Every turn is followed by 0.2 m forward, so even the tightest circle needs room.

# %%
path = [np.zeros((STOP, 3))]
for _ in range(6):
    path.append(drive(path[-1], TURNS_RAD[:STOP], FORWARD_M[:STOP]))
plt.figure(figsize=(4, 3.5))
plt.plot(np.array(path)[..., 0], np.array(path)[..., 1], "o-", color="#0072b2")
plt.gca().set(aspect="equal", xlabel="x (m)", ylabel="y (m)")
plt.show()

# %% [markdown]
# ## The obvious policy
#
# Classic *visual servoing* steers straight from the image: it turns towards the part that best matches the goal.
# That needs the direction of a map's cell, which is lesson 01's pinhole in reverse. If $u$ is the cell's place,
# from -1 at the left edge to 1 at the right, and the camera spans the angle $\phi$, its bearing is
#
# $$\beta = -\arctan\big(u \tan(\phi/2)\big)$$
#
# The minus is there because columns count to the right, and angles to the left.

# %% tags=["exercise"]
from labkit.nav.baselines import best_bearing

# %%
best_bearing = check(best_bearing)

# %% [markdown]
# `matching` takes the turn nearest to your bearing. With `avoid=True` it is the paper's second baseline, which adds the
# free-space map (1 minus the collision map) to the goal map before looking for the peak. Will that help?

# %%
baselines = {
    "random": random_policy(),
    "goal matching": matching(bearing=best_bearing),
    "matching with collision map": matching(avoid=True, bearing=best_bearing),
}
runs = {name: run_episodes(policy, arena, senses) for name, policy in baselines.items()}
bars(list(runs), [sum(episode.result == "arrived" for episode in run) for run in runs.values()], len(arena))

# %%
crashes = [episode for episode in runs["goal matching"] if episode.result == "crashed"]
top_view(crashes[:4])

# %% [markdown]
# The maps are perfect, and still it crashes. It aims as if it were a point, but it is 32 cm wide; and it cannot give
# up ground now to do better later. To learn that, it needs to be told what "better" is.
#
# ## Two rewards
#
# The first pays for keeping clear. With $d_o$ the distance from the robot's centre to the nearest obstacle, $r$ its
# radius and $\tau_d$ a distance that counts as safe:
#
# $$R_c = \min\left(1, \frac{d_o - r}{\tau_d - r}\right)$$

# %% tags=["exercise"]
from labkit.nav.rewards import collision_reward

# %%
collision_reward = check(collision_reward)

# %% [markdown]
# The second pays for being nearer to the goal than at the start. With $d_t$ the distance now and $d_0$ at the start:
#
# $$R_g = \max\left(0, 1 - \frac{d_t}{d_0}\right)$$

# %% tags=["exercise"]
from labkit.nav.rewards import progress_reward

# %%
progress_reward = check(progress_reward)

# %% [markdown]
# A step earns their sum. Here is that function, calling yours, and then each reward at every place in one room.

# %% tags=["show"]
from labkit.nav.rewards import step_reward

# %%
width_m, depth_m = scenario.room.size_m
x, y = np.meshgrid(np.arange(0, width_m, 0.03), np.arange(depth_m, 0, -0.03))
clearance_m, goal_m = arena.measure(np.full(x.size, busiest), np.column_stack([x.ravel(), y.ravel()]))
keeping_clear = collision_reward(clearance_m.clip(0.16), np.full(x.size, 0.16), 0.3).reshape(x.shape)
progress = progress_reward(goal_m, np.full(x.size, arena.start_goal_m[busiest])).reshape(x.shape)
gallery([keeping_clear, progress, keeping_clear + progress], ["keeping clear", "progress", "their sum"], columns=3)

# %% [markdown]
# ## Every action, in every state
#
# A real robot can take one action in each state, and must wonder about the other seven. A simulator can be rewound. So
# from each state we start one **branch** for each action: it takes that action, and then follows the current policy.
#
# All branches run as one batch. For 2 states and 3 actions, they leave the states `[0, 0, 0, 1, 1, 1]` by the actions
# `[0, 1, 2, 0, 1, 2]`.

# %% tags=["exercise"]
from labkit.nav.rollouts import every_action

# %%
every_action = check(every_action)

# %% [markdown]
# This runs the branches for `horizon` steps. Read it for the two ways in which a branch ends early.

# %% tags=["show"]
from labkit.nav.rollouts import branch

# %% [markdown]
# A branch's **return** adds up its rewards, with later ones counting less:
#
# $$G = \sum_{t=0}^{n-1} \gamma^t R_t \; + \; \gamma^n V$$
#
# $\gamma = 0.9$ is the discount and $n$ the number of steps that the branch took. $V$ stands for all that comes after:
# 0 after a crash, 40 on arrival, and otherwise the policy's own estimate (0 for a baseline, which has none). The return
# is a sample of the **Q-value** $Q(s, a)$: how good it is to take action $a$ in state $s$, and follow the policy after.

# %% tags=["exercise"]
from labkit.nav.rewards import discounted_return

# %%
discounted_return = check(discounted_return)

# %% [markdown]
# Here are your returns along one of goal matching's crashes. Slide towards the end. How many steps before the crash
# does the best action stop being the one that was taken? When is it too late?

# %%
crash = max(crashes, key=lambda episode: len(episode.actions))
tree = RolloutTree(crash, baselines["goal matching"], horizon=5, reward=step_reward, returns=discounted_return)
tree.picture()

# %%
tree

# %% [markdown]
# ## Experiment: which reward does the work?
#
# If the returns are any good, always taking the action with the best one should beat the policy that ran the branches.
# That is **policy improvement**, and lesson 05 repeats it over and over. The robot below cheats, as it rewinds the
# simulator at every step, so its score only shows what there is to learn. It looks just one step ahead.
#
# **Predict first.** Will that beat goal matching? Which reward will do better alone, and how will each one fail?


# %%
def drive_by_returns(arena: Arena, reward: Reward, horizon: int) -> tuple[int, int]:
    """How many robots arrive, and how many crash."""
    senses, policy = GeometrySenses(arena), baselines["goal matching"]
    which, poses, arrived, crashed = np.arange(len(arena)), arena.starts, 0, 0
    for _ in range(MAX_STEPS):
        tried = branch(policy, senses, arena, which, poses, horizon=horizon, reward=reward)
        q = discounted_return(tried.rewards, tried.steps, tried.final_value, DISCOUNT).reshape(-1, ACTIONS)
        outcome = arena.step(which, poses, q[:, :STOP].argmax(axis=1))
        arrived, crashed = arrived + outcome.arrived.sum(), crashed + outcome.crashed.sum()
        which, poses = which[~outcome.ended], outcome.poses[~outcome.ended]
        if not len(which):
            break
    return arrived, crashed


def only_progress(arena: Arena, which: np.ndarray, outcome: Outcome) -> np.ndarray:
    return ~outcome.crashed * progress_reward(outcome.goal_m, arena.start_goal_m[which])


def only_keeping_clear(arena: Arena, which: np.ndarray, outcome: Outcome) -> np.ndarray:
    return ~outcome.crashed * collision_reward(outcome.clearance_m, arena.radius_m[which], 0.3)


# %%
horizon = 1
mine = Arena(benchmark("dev", seed=lesson.seed, episodes=by_budget(budget, 4, 150, 320)))
arrivals = {"goal matching": share(run_episodes(baselines["goal matching"], mine, GeometrySenses(mine))) * len(mine)}
for name, reward in {"both": step_reward, "progress": only_progress, "keeping clear": only_keeping_clear}.items():
    arrivals[name], crashed = drive_by_returns(mine, reward, horizon)
    print(f"{name}: {crashed} crashed, and {len(mine) - arrivals[name] - crashed} ran out of time")
bars(list(arrivals), [round(count) for count in arrivals.values()], len(mine))

# %% [markdown] tags=["question"]
# **Written answer.** What did you predict, and what did your seed give? Then set `horizon` to 6. Which reward gains
# most from looking further ahead, and why?

# %% [markdown] tags=["answer"]
# With both rewards, one step of look-ahead is far better than goal matching. Progress alone passes obstacles as closely
# as it can, and so gets into places where every action crashes. Keeping clear alone has no reason to go anywhere, and
# mostly wanders until time runs out. It gains most from the longer horizon: branches that follow goal matching now
# reach the goal, and the value of arriving does the job of the missing reward.

# %% [markdown]
# ## What the paper did
#
# The task, both rewards, the baselines and the dense rollouts are the paper's. It gives no turn angles, step length,
# discount or $\tau_d$, so those are ours. We differ in three ways:
#
# - Its rewards are positive at every step, so a robot could do well by parking near the goal. Here standing still
#   earns nothing, and arriving is worth a reward of 4 for ever after, which is $4 / (1 - \gamma) = 40$.
# - Its branches run on until the episode's end. Ours stop after a few steps and use the policy's estimate, which is
#   much cheaper, and less noisy.
# - Our branches see maps made from geometry, since the networks' maps cost hundreds of times as much.
#
# ## Questions
#
# <details><summary>1. Adding the collision map to the goal map hardly helps, and in the paper it hurts. Why?</summary>
#
# The peak stays on the goal as long as the goal is in view and far away, whatever is beside the path. Once the goal is
# within 1 m it counts as an obstacle itself. One cell says nothing about the width of the robot.
# </details>
#
# <details><summary>2. There is no penalty for crashing. Why does the robot avoid it?</summary>
#
# A crash ends the branch, and with it all later rewards. Since rewards are positive, losing them is the penalty.
# </details>
#
# <details><summary>3. How many simulator steps do the returns of one 15-step episode cost, at horizon 3?</summary>
#
# At most 15 x 8 x 3 = 360, against 15 for the episode. In return there are 120 targets in place of 15, and the eight
# from one state can be compared directly.
# </details>

# %%
lesson.progress()
