# %% [markdown]
# # 05 The navigation policy
#
# In lesson 04 a robot drove well by rewinding the simulator. A real one cannot. Today you train a network to
# **predict** those returns from the score maps, and then drive with it from pixels.
#
# After this lesson you will be able to
#
# - build the paper's recurrent Q policy, with its ConvLSTM and its optical flow;
# - train it by batch reinforcement learning, starting from a random policy;
# - test it fairly against a baseline, and find out what it relies on.
#
# There are five exercises, and it takes about 90 minutes, a few of them waiting for the training. You need lesson 04's
# returns, and `nn.Module` and `nn.Conv2d` from PyTorch.

# %%
from functools import partial

import numpy as np
import torch
from IPython.display import Markdown, display

from labkit import Navigator, Perception
from labkit.core import results
from labkit.core.budget import by_budget, default_budget
from labkit.core.parallel import seeded
from labkit.core.training import fit, rounds
from labkit.course.lesson import Lesson
from labkit.nav.arena import Arena
from labkit.nav.baselines import matching
from labkit.nav.episodes import run_episodes, share
from labkit.nav.evaluation import evaluate
from labkit.nav.policy import Decision, Design, Memory, QPolicy, load_policy
from labkit.nav.replay import replay_loss
from labkit.nav.rollouts import Rollout, dense_rollouts
from labkit.nav.scenarios import benchmark, training_scenarios
from labkit.nav.senses import FLOW_X, GOAL, OBSTACLE, GeometrySenses
from labkit.nav.training import recipe_for
from labkit.widgets.curve import LiveCurve
from labkit.widgets.plots import bars, filmstrip, gallery, top_view
from labkit.widgets.score_map import ScoreMap

# %% tags=["parameters"]
budget = default_budget()  # "smoke", "class" or "full"
student = ""  # your name: it sets the seed of your own experiment
use_my_collision_net = False  # True drives with the head that you trained in lesson 02

# %%
lesson = Lesson("05_navigation_policy", budget, student, solved=True)
check = lesson.check
eyes = Perception.pretrained(lesson.earlier_weights("02_collision_net", "collision.safetensors", use_my_collision_net))

# %% [markdown]
# ## Why a memory?
#
# Here is the shipped policy on a drive with many turns. To get round something, a robot must often look away from its
# goal, and pass an obstacle that it can no longer see. One frame is not enough to act on.

# %%
examples = evaluate(load_policy("lab"), benchmark("dev", episodes=by_budget(budget, 2, 8, 8)), eyes)
example = max(examples, key=lambda e: (e.result == "arrived", np.abs(np.diff(e.poses[:, 2])).sum()))
filmstrip(example)

# %% [markdown]
# ## What the policy sees
#
# The paper's Eq. 1 gives the policy two moments at once, and the motion between them:
#
# $$\Phi_t = [\,c_t,\ c_{t-1},\ g_t,\ g_{t-1},\ \psi_t\,]$$
#
# $c$ is the collision map, $g$ the goal map, and $\psi$ the **optical flow**: how far each cell's content has moved in
# the image since the last frame, across and down. That makes six channels. We train on whole episodes, so tensors have
# the steps first and the robots second, and "the frame before" is the same tensor moved along by one step.

# %% tags=["exercise"]
from labkit.nav.policy import stack_maps

# %%
stack_maps = check(stack_maps)

# %% [markdown]
# This is your stack just after that drive's sharpest turn. A turn to the left moves everything to the right, which is
# a positive flow in x (red); a turn to the right gives a negative one (blue). Whatever is newly in view has no flow.

# %%
maps = torch.from_numpy(example.maps)[:, None]  # (steps, 1 robot, 5, rows, columns)
stacked = stack_maps(maps[:, :, OBSTACLE], maps[:, :, GOAL], maps[:, :, FLOW_X:], maps[0][:, [OBSTACLE, GOAL]])
step = 1 + int(np.abs(np.diff(example.poses[:, 2])).argmax())
channels = stacked[step, 0].numpy()
display(gallery(channels[:4], ["obstacles now", "obstacles before", "goal now", "goal before"], limits=(0, 1)))
gallery(channels[4:], ["flow x", "flow y"], cmap="RdBu_r", limits=(-0.7, 0.7))

# %% [markdown]
# ## A memory that is a map
#
# An LSTM keeps a cell state $c$ and shows a hidden state $h$. At each step three gates, all between 0 and 1, decide
# what to **f**orget, what to let **i**n, and what to put **o**ut:
#
# $$c' = \sigma(f) \odot c + \sigma(i) \odot \tanh(g), \qquad h' = \sigma(o) \odot \tanh(c')$$
#
# $\sigma$ is the sigmoid, $\odot$ multiplies element by element, and $g$ is the new content. In a **ConvLSTM**, $c$ and
# $h$ are maps, and $i, f, o, g$ come from one convolution over the input and $h$. So it remembers *where* things were.

# %% tags=["exercise"]
from labkit.nav.policy import ConvLSTMCell

# %%
ConvLSTMCell = check(ConvLSTMCell)

# %% [markdown]
# ## Eight numbers that are nearly the same
#
# The network predicts lesson 04's returns divided by 40, the value of arriving, so its Q-values lie between 0 and 1.
# Near the goal all eight are high, and far from it all are low. What decides the action is the small
# differences between them. A **dueling** head predicts the two parts separately, as a value $V$ for the state and an
# advantage $A_a$ for each action $a$:
#
# $$Q_a = V + A_a - \bar{A}$$
#
# $\bar{A}$ is the mean of the advantages. Without it, adding a number to $V$ and taking it from every $A_a$ would
# change nothing, and $V$ would have no meaning.

# %% tags=["exercise"]
from labkit.nav.policy import dueling

# %%
dueling = check(dueling)

# %% [markdown]
# The loss splits the same way. Let $e_a = Q_a - G_a$ be the error against the rollout's return $G_a$, and $\bar{e}$ its
# mean over the $K$ actions. An error that all actions share never changes the choice, so the rest is weighted by $w$:
#
# $$L = \bar{e}^2 + \frac{w}{K} \sum_a (e_a - \bar{e})^2$$
#
# Episodes in a batch have different lengths, so the short ones are padded. The padding must not count.

# %% tags=["exercise"]
from labkit.nav.replay import q_loss

# %%
q_loss = check(q_loss)

# %% [markdown]
# ## Exploring
#
# A policy learns only about the states that it visits. To show it some that it would not choose, it takes a random
# action with probability $\epsilon$. With $\epsilon = 1$ it is the random policy from which training starts.

# %% tags=["exercise"]
from labkit.nav.episodes import epsilon_greedy

# %%
epsilon_greedy = check(epsilon_greedy)

# %% [markdown]
# ## Batch reinforcement learning
#
# Each round drives a batch of episodes, works out the return of every action in every state, and fits the network to
# the last few batches. The better policy then drives the next round, and also runs its branches.
#
# The real score maps are too slow for this, so we train on maps from geometry, spoiled with errors like the networks'.
# We also allow one thing that the paper's policy lacks: `graded=True` shows how near an obstacle is, and not only
# whether it is within 1 m. You may interrupt this cell: run it again and it goes on after the last whole round.

# %%
recipe = recipe_for("flow", budget)
torch.manual_seed(lesson.seed)
policy = QPolicy(Design("convlstm", flow=True, graded=True), cell=ConvLSTMCell, stack=stack_maps, combine=dueling)

batches: list[list[Rollout]] = []
arrivals: list[float] = []
curve = LiveCurve("While exploring", label="share that arrive", x_label="round")
for number in rounds(policy, recipe.rounds, lesson.checkpoints, (policy.design, recipe), arrivals, report=curve):
    rng = seeded("nav round", lesson.seed, number)
    arena = Arena(training_scenarios(recipe.episodes, rng, recipe.rooms))
    explore = partial(epsilon_greedy, epsilon=recipe.epsilon if number else 1.0, rng=rng)
    episodes = run_episodes(policy, arena, GeometrySenses(arena, rng), explore)
    arrivals.append(share(episodes, "arrived"))

    batches.append(dense_rollouts(policy, episodes, rng, recipe.horizon))
    recent = [rollout for batch in batches[-recipe.replay :] for rollout in batch]
    fit(policy, replay_loss(policy, recent, number, loss=q_loss), recipe.steps, recipe.lr_at(number), report=False)
policy.save(lesson.folder / "nav.safetensors")

# %% [markdown]
# ## From pixels, in new rooms
#
# Your policy has never seen an image, nor a map that was made from one. Now it gets nothing else, in rooms and textures
# that were kept out of training. Goal matching drives the same scenarios. Mind the intervals: with so few episodes,
# only a large difference means anything.

# %%
scenarios = benchmark("dev", episodes=by_budget(budget, 2, 64, 320))
runs = {"goal matching": evaluate(matching(), scenarios, eyes), "your policy": evaluate(policy, scenarios, eyes)}
bars(list(runs), [sum(episode.result == "arrived" for episode in run) for run in runs.values()], len(scenarios))

# %% [markdown]
# The top row is goal matching and the bottom row is yours, on scenarios where only one of them arrived, if there are
# any. The widget replays the first of your drives, with your Q-values.

# %%
pairs = sorted(zip(*runs.values(), strict=True), key=lambda pair: sum(e.result == "arrived" for e in pair) != 1)[:4]
top_view([pair[side] for side in (0, 1) for pair in pairs], columns=len(pairs))

# %%
ScoreMap.of_episode(pairs[0][1], Navigator(policy, eyes))

# %% [markdown]
# ## Experiment: what does it rely on?
#
# Take one thing away from your trained policy at a time: its memory, the flow, or the obstacle map. This runs on the
# spoiled geometry maps, so that there is time for many episodes.
#
# **Predict first.** Put the three in order, from the smallest drop in success to the largest.


# %%
def without(what: str, maps: torch.Tensor, last: torch.Tensor, robot: torch.Tensor, memory: Memory = ()) -> Decision:
    maps = maps.clone()
    maps[:, :, FLOW_X:] *= what != "flow"
    maps[:, :, OBSTACLE] *= what != "obstacles"
    return policy(maps, last, robot, () if what == "memory" else memory)


mine = Arena(benchmark("dev", seed=lesson.seed, episodes=by_budget(budget, 4, 240, 640)))
arrived = {}
for what in ("nothing", "flow", "memory", "obstacles"):
    driven = run_episodes(partial(without, what), mine, GeometrySenses(mine, seeded(lesson.seed)))
    arrived[f"{what} removed"] = sum(episode.result == "arrived" for episode in driven)
bars(list(arrived), list(arrived.values()), len(mine))

# %% [markdown] tags=["question"]
# **Written answer.** What order did you predict, and what did your seed give? Suppose that removing an input changes
# nothing. Does that show that a policy *trained* without it would do as well? What if it changes a lot?

# %% [markdown] tags=["answer"]
# The flow matters least, which makes sense: our policy is also told its last action, and most of the flow follows from
# that. Losing the memory costs more, and losing the obstacle map most; another seed may swap those two. If
# removing an input changes nothing, this policy does not use it, so one trained without it should do as well. A large
# drop shows less: the network has never met a blank input or a wiped memory, and one trained that way might find other
# cues. The reactive policy in the table below has no memory, and still arrives more often than not.

# %% [markdown]
# ## The paper's table, and ours
#
# The paper reports these success rates in its own simulator, in unseen rooms: ConvLSTM with flow 81.6%, ConvLSTM 75.3%,
# reactive (no memory) 69.7%, goal matching 54.4%, matching with collision map 47.8%, random 22.2%.
#
# Ours are below, from pixels, after the full training. The rooms differ, so compare the order and the gaps rather than
# the figures: our baselines score lower, so our rooms are harder. Where intervals overlap, the order is open.

# %%
Markdown(results.markdown([row for row in results.rows("nav") if row["rooms"] == "unseen"]))

# %% [markdown]
# `flow`, `recurrent` and `reactive` are the paper's three policies, with its 1 m collision map. They differ from the
# paper in the dueling head, in being told the camera and the robot's radius, and in training mostly on geometry.
# The order is the paper's. Do not make much of the gap between the first two: their intervals overlap, each is one
# training run, and a policy that knows its last action already knows most of the flow.
#
# `lab` is ours, and learns no Q-values. A network measures distances across the view, the robot charts them by dead
# reckoning, and a planner finds the way; it may also turn on the spot to look. What geometry can give, a network need
# not learn. Lesson 11 opens it up.
#
# ## Questions
#
# <details><summary>1. Why keep only the last few batches, and not all of them?</summary>
#
# A return says how good an action is *if the policy of that round follows*. Old returns describe a worse driver, and
# would teach fear of places that the present one can handle.
# </details>
#
# <details><summary>2. The loss hardly falls during training, while success rises. How can that be?</summary>
#
# The targets move with the policy, and they stay noisy: the same maps can hide different rooms. In reinforcement
# learning, judge by driving.
# </details>
#
# <details><summary>3. Why can a policy that never saw an image work from pixels, and perhaps on a real robot?</summary>
#
# It sees only score maps, and a score map looks much the same whatever made it. That is the "domain invariant" in the
# name DIViS. The whole reality gap is left to the networks of lessons 02 and 03.
# </details>

# %%
lesson.progress()
