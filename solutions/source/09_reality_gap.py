# %% [markdown]
# # 09 The reality gap
#
# The network of lesson 08 has only ever seen our rasteriser's pictures. Would it work anywhere else, and which parts of
# its training would it owe that to? James, Davison and Johns (2017) asked a real arm. We have none, so we ask a
# **stand-in**: a second simulation, made unlike the first and never trained on. Afterwards you can
#
# - say how a camera's picture differs from a render, and model two of the differences;
# - run an *ablation*: train without one ingredient, and see what breaks;
# - tell a real difference between two success rates from luck.
#
# Five exercises, about 35 minutes, plus a few minutes of training. The lesson needs nothing from the earlier ones.

# %%
import numpy as np
import torch
from IPython.display import Markdown, display
from scipy.ndimage import map_coordinates

from labkit.arm import ABLATIONS
from labkit.arm.album import both_looks
from labkit.arm.batches import Batches
from labkit.arm.controller import shipped_weights
from labkit.arm.demonstrations import load_demonstrations
from labkit.arm.heatmaps import KEYPOINTS, near_peak, soft_argmax
from labkit.arm.network import load_network
from labkit.arm.pictures import data_curve
from labkit.arm.training import recipe_for, switched_off, train
from labkit.arm.trials import run_trials
from labkit.core.budget import by_budget, default_budget
from labkit.core.figures import gallery
from labkit.core.results import markdown, rows, table
from labkit.course.lesson import Lesson
from labkit.widgets.curve import LiveCurve
from labkit.widgets.gap import GapViewer
from labkit.world.pathtraced import GAMMA, develop

# %% tags=["parameters"]
budget = default_budget()  # "smoke", "class" or "full"
student = ""  # your name: it sets the seed of your own experiment
use_mine = False  # compare with your own network from lesson 08, in place of the shipped one

# %%
lesson = Lesson("09_reality_gap", budget, student, solved=True)
check = lesson.check
complete, _ = load_network(
    lesson.earlier_weights("08_visuomotor_policy", "arm-lab.safetensors", use_mine) or shipped_weights("complete")
)

# %% [markdown]
# Each column is one state of the arm: above as training might show it, and below in the stand-in. How many differences
# can you name?

# %%
tests = ("standin", "clutter", "spotlight", "second-table", "person")
in_training, in_standin = zip(*(both_looks(test, moment=1, look=n) for n, test in enumerate(tests)), strict=True)
gallery([*in_training, *in_standin], [""] * len(tests) + list(tests), columns=len(tests))

# %% [markdown]
# The stand-in is *path-traced*: it follows rays of light as they bounce, which gives soft shadows and gloss. Its arm
# has 100,000 triangles, and its surfaces are photographs. Some differences do not show in a still picture: each image
# arrives 0.1 s late, the cube is heavier and more slippery, and each motor runs up to 20% fast or slow.
#
# ## 1. A camera is not a pinhole
#
# A cheap lens bends straight lines outwards, like the staves of a barrel. To draw that, ask of each pixel where it
# should look in the pinhole picture. With its place $p$ measured from the centre, from $-1$ to $1$, and $r = |p|$:
#
# $$p_\text{source} = p\, \frac{1 + k r^2}{1 + 2k}$$
#
# $k$ is the strength of the distortion. A corner has $r^2 = 2$, so it stays where it is.

# %% tags=["exercise"]
from labkit.arm.cheap_camera import barrel_sources

# %%
barrel_sources = check(barrel_sources)

# %%
centres = (np.dstack(np.mgrid[:128, :128]) + 0.5) / 64 - 1
ruled = in_training[0].copy()
ruled[8::16], ruled[:, 8::16] = 255, 255
bent = []
for k in (0, 0.04, 0.3):
    sources = (barrel_sources(centres, k).transpose(2, 0, 1) + 1) * 64 - 0.5
    bent.append(
        np.dstack([map_coordinates(colour, sources, order=1, mode="nearest") for colour in ruled.transpose(2, 0, 1)])
    )
gallery(bent, ["a pinhole", "k = 0.04, as in the stand-in", "k = 0.3"])

# %% [markdown]
# Then a sensor *counts photons*, which arrive at random: a count with mean $N$ has variance $N$. If $W$ photons make a
# pixel white (the *full well*), a light $x$ from 0 to 1 is therefore measured with variance $x / W$. The electronics
# add independent *read noise* of standard deviation $\sigma$, and independent variances add:
#
# $$x_\text{measured} = x + \sqrt{x / W + \sigma^2}\ \epsilon, \qquad \epsilon \sim \mathcal N(0, 1)$$

# %% tags=["exercise"]
from labkit.arm.cheap_camera import with_sensor_noise

# %%
with_sensor_noise = check(with_sensor_noise)

# %% [markdown]
# Now dim the room, so that fewer and fewer photons make a picture, and let the network look through your sensor. Which
# keypoint do you expect it to lose first? The stand-in has $W = 1500$.

# %%
demonstrations, rng = load_demonstrations(), np.random.default_rng(lesson.seed)
images, true_points = Batches(demonstrations, lesson.seed).frames(0, by_budget(budget, 8, 128, 256), textures="dev")
light, samples, found = (images.numpy() / 255) ** GAMMA, {}, []
for photons in (1500, 100, 10, 3):
    noisy = develop(with_sensor_noise(light, photons, 0.003, rng.standard_normal(light.shape)))
    with torch.no_grad():
        error_px = 128 * (soft_argmax(near_peak(complete.encoder(torch.from_numpy(noisy)))) - true_points).norm(dim=-1)
    found.append(
        {"photons": photons} | {k: f"{(e < 2).float().mean():.0%}" for k, e in zip(KEYPOINTS, error_px.T, strict=True)}
    )
    samples[f"W = {photons}"] = noisy[0]
display(gallery(list(samples.values()), list(samples)))
Markdown("Found to within 2 pixels:\n\n" + markdown(found))

# %% [markdown]
# ## 2. How sure is a success rate?
#
# The paper's figures are from 32 trials each, and 32 of 32 does not mean "always". **Wilson's interval** holds every
# true rate under which $s$ successes in $n$ trials would be no great surprise. With $z = 1.96$ for 95% confidence, it
# is
#
# $$\frac{s + z^2/2}{n + z^2} \ \pm\ \frac{z \sqrt{s (n - s) / n + z^2/4}}{n + z^2}$$

# %% tags=["exercise"]
from labkit.core.stats import wilson

# %%
wilson = check(wilson)

# %%
for name, successes, trials in (
    ("the paper, plain", 32, 32),
    ("with clutter", 24, 32),
    ("three times the trials", 72, 96),
):
    low, high = wilson(successes, trials)
    print(f"{name:>22}: {successes} of {trials} means {low:.0%} to {high:.0%}")

# %% [markdown]
# A rate says how often a network fails, but not *where*. Each trial has three marks: it came within 2 cm of the cube
# (*vicinity*), lifted it (*grasp*), and put it in the basket (*full*). A network that never gets near probably cannot
# see; one that gets near and does not grasp lacks precision.

# %% tags=["exercise"]
from labkit.arm.evidence import outcomes

# %%
outcomes = check(outcomes)

# %% [markdown]
# Trials are seeded, so two networks can face *the very same ones*. That is a sharper test than two intervals. Trials
# that both pass or both fail say nothing about which is better. If they are equally good, each of the other $n$ trials
# is a coin toss, and the chance that either network wins only $m$ or fewer of them is
#
# $$p = \min\Big(1,\ 2 \sum_{k=0}^{m} \binom{n}{k} \frac{1}{2^n}\Big)$$
#
# where $m$ is the smaller of the two counts of wins. A small $p$, say below 0.05, is hard to put down to luck.

# %% tags=["exercise"]
from labkit.arm.evidence import sign_test

# %%
sign_test = check(sign_test)

# %% [markdown]
# ## 3. Your experiment: take something away
#
# These are the paper's eight ablations. The first five switch off groups of the randomisation table, and the last three
# remove a part of the network. `no-auxiliary` also loses the heatmap labels, so it has to learn end to end.

# %%
Markdown(markdown([{"ablation": name, "trained without": ", ".join(parts)} for name, parts in ABLATIONS.items()]))

# %% [markdown]
# Choose one, and **predict first**. Your network will be scored with the fast renderer in two places: *at home*, in the
# simulator that it was trained in, and *away*, with everything randomised. How many of 32 trials will it complete away?
# At which stage will it fail? Write both in the cell, then run it. You will see two curves: learning to see, and then
# to move.

# %%
ablation = "no-randomisation"
predicted_successes, predicted_failure = 8, "no grasp"

recipe = recipe_for(budget)
settings, home = switched_off(ABLATIONS[ablation], recipe)
batches = Batches(demonstrations, lesson.seed, home)
display(gallery(batches.frames(0, 6)[0].numpy(), columns=6))
mine, frames = train(settings, batches, recipe, lesson.checkpoints / ablation, LiveCurve(ablation))

# %%
trials = by_budget(budget, 1, 32, 96)
results = {
    f"{ablation}, at home": run_trials(mine, max(1, trials // 2), lesson.seed, table=home),
    f"{ablation}, away": run_trials(mine, trials, lesson.seed),
    "complete, away": run_trials(complete, trials, lesson.seed),
}
summary = []
for name, marks in results.items():
    counts = outcomes(marks)
    low, high = wilson(counts["done"], len(marks))
    summary.append({"network": name, "trials": len(marks)} | counts | {"true rate": f"{low:.0%} to {high:.0%}"})
display(Markdown(markdown(summary)))

_, ablated, whole = ([trial["full"] for trial in marks] for marks in results.values())
chance = sign_test(ablated, whole)
print(f"You predicted {predicted_successes} of 32 and '{predicted_failure}'. It completed {sum(ablated)} of {trials}.")
print(f"If it were as good as the complete network, a difference this large would have p = {chance:.2g}.")

# %% [markdown]
# The complete network was trained at the class budget too, so all that differs is the ablation and the seed.
#
# Now look at what your network *sees*. Step through the tests and the moments, try other training looks, and switch to
# the shipped networks. A sharp heatmap in the wrong place and a vague one are different faults.

# %%
viewer = GapViewer({f"my {ablation}": mine}, test="person", moment=2)
display(viewer)
viewer.picture()

# %% [markdown]
# ## 4. The whole study
#
# Path-traced trials are slow, so these tables were made beforehand, by `labkit gap`. Every ablation is a training run
# like yours, scored in the stand-in; the last column is what you called *away*. Brackets are Wilson intervals, and the
# paper's figures are vicinity / grasp / full on its real arm. Find your ablation's row.

# %%
Markdown(table("gap-ablations"))

# %% [markdown] tags=["question"]
# **Written answer.** What did you predict, and what did your seed give? Do the heatmaps explain the failures? Compare
# with the table and with the paper: if they disagree, what about our network or our stand-in could be the reason?

# %% [markdown] tags=["answer"]
# I predicted 8 of 32 and failures at the grasp, since the paper's network without randomisation still reached the cube
# in 72% of its trials. Mine was worse: it did the task at home, but away it hardly ever came near the cube, and the
# table shows the same in the stand-in. The heatmaps say why. It often finds the red cube and the blue basket, but puts
# the fingers in the background, where a texture that it has never seen looks like them. Our controller steers by the
# difference between cube and fingers, so with the fingers wrong it cannot even reach. The paper's network is not built
# that way, and can take the gripper's place from the joint angles. Its baseline was also made to resemble the real
# scene, and ours was not.

# %% [markdown]
# The paper also disturbs its best network; ours is `lab` at the full budget. Surviving a disturbance means more if
# training had nothing like it, so the table says what training had.

# %%
Markdown(table("gap-tests"))

# %% [markdown]
# Last, how much data does it take? Each point is a training run of its own. Mind that "sim" has clutter and wild
# textures while the plain stand-in has neither, so it can be the harder of the two. `paper` is the paper's own
# network, trained end to end. The axis is logarithmic: how many times as many frames does it need as `lab`?

# %%
data_curve(rows("gap-curve"))

# %% [markdown]
# And here is `paper` after its million frames, under the same disturbances and on the same trials as `lab`.

# %%
Markdown(table("gap-rivals"))

# %% [markdown]
# ## The paper, and where the lab differs
#
# | | James et al. | this lab | why |
# |---|---|---|---|
# | reality | a real arm | a path-traced stand-in | we have no arm |
# | network ablated | end to end, a million frames | heatmaps, 17,000 frames | nine training runs must be affordable |
# | randomisation | the scene | also the lens, and delays | they cost little |
# | trials | 32 | 96 for the tests, with intervals | 32 cannot tell 75% from 90% |
#
# A stand-in has only the differences that its makers thought of, and the same makers wrote the randomisation. A real
# arm has the others too. So our figures are evidence that the method works, and no promise about any real robot.
#
# ## Three questions
#
# <details><summary>Why must nobody tune on the stand-in, even without training on its pictures?</summary>
#
# Each choice made by looking at its score fits the method to it a little. It then becomes one more training simulator,
# and its score no longer says anything about a place that the network has never been.
# </details>
#
# <details><summary>An ablation scores as well as the complete network at home. Was the ingredient useless?</summary>
#
# Not shown. Taking randomisation away makes home *easier*. It is there for other places, so only a test away can tell.
# </details>
#
# <details><summary>The sign test gives p = 0.001. Would a second training run of the ablation lose too?</summary>
#
# Probably, but the test does not say so. It compares these two networks over trials. Another seed gives another
# network, and that spread is in none of our intervals.
# </details>

# %%
lesson.progress()
