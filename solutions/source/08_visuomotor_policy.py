# %% [markdown]
# # 08 From pixels to motors
#
# The expert of lesson 07 cheats: it reads the cube's position from the simulator. Now you train a network that does the
# same task from **a camera image and six joint angles, and nothing else**. Afterwards you can
#
# - build the network and the loss of James, Davison and Johns (2017), and say why it needs so many frames;
# - teach a network *where* things are with heatmaps, and read positions from them to a fraction of a pixel;
# - judge a policy the only way that counts: by letting it drive.
#
# Five exercises, about 50 minutes, plus a few minutes of training. If you interrupt a training cell, run it again: it
# goes on from where it was. The lesson starts from the shipped demonstrations, so it needs nothing from lesson 07.

# %%
import torch
from IPython.display import Markdown, display

from labkit.arm.batches import Batches
from labkit.arm.controller import ArmController, shipped_weights
from labkit.arm.demonstrations import load_demonstrations
from labkit.arm.heatmaps import KEYPOINTS
from labkit.arm.layout import WORKCELL
from labkit.arm.network import POSITION_UNIT_M, Settings, load_network, save_network
from labkit.arm.pictures import grid_figure, with_heatmaps
from labkit.arm.training import account, recipe_for
from labkit.arm.trials import MARKS, run_trial, run_trials
from labkit.core.budget import by_budget, default_budget
from labkit.core.figures import gallery
from labkit.core.results import markdown, table
from labkit.core.stats import rate_text
from labkit.course.lesson import Lesson
from labkit.widgets.curve import LiveCurve
from labkit.widgets.replay import Replay

# %% tags=["parameters"]
budget = default_budget()  # "smoke", "class" or "full"
student = ""  # your name: it sets the seed of your own experiment

# %%
lesson = Lesson("08_visuomotor_policy", budget, student, solved=True)
check = lesson.check

# %% [markdown]
# This is what the network is given. Can you find the red cube in every frame? `Batches` draws each frame on demand,
# from a state of a demonstration and a random look.

# %%
batches = Batches(load_demonstrations(), lesson.seed)
images, true_points = batches.frames(step=0, count=12, textures="dev")  # textures that training never uses
gallery(images.numpy(), columns=6)

# %% [markdown]
# ## 1. The paper's network
#
# ```
# image -> eight convolutions -> 256 numbers --+--> LSTM over 4 frames -> 128 units -> 6 velocities
#                               joint angles --+                                       3 gripper classes
#                                                                                      cube and tip positions
# ```
#
# Each convolution has stride 2, so it halves the image: 256, 128, 64, 32, 16, 8, 4, 2, and at last 1.

# %% tags=["exercise"]
from labkit.arm.network import paper_encoder

# %%
paper_encoder = check(paper_encoder)

# %% [markdown]
# One frame does not show whether the fingers are opening or closing, or how fast the arm moves. An **LSTM** carries a
# memory, the *cell* $c$, from frame to frame. A linear layer turns the new input and the last output into four vectors
# $i, f, g, o$, and then
#
# $$c' = \sigma(f)\, c + \sigma(i) \tanh(g), \qquad h = \sigma(o) \tanh(c')$$
#
# The sigmoid $\sigma$ makes each gate a number from 0 to 1: $f$ says how much to keep, $i$ how much of the candidate
# $g$ to write, and $o$ how much of the new cell $c'$ to show as the output $h$. All products are element by element.

# %% tags=["exercise"]
from labkit.arm.network import lstm_step

# %%
lstm_step = check(lstm_step)

# %% [markdown]
# The `Controller` runs your step over four frames, and `PaperNet` puts your encoder in front of it. (The `mixer` is
# empty in the paper's network; we use it later.) We add batch normalisation, which the paper does not mention: without
# it, most of the encoder's ReLUs soon output 0 for every image, and never recover.

# %% tags=["show"]
from labkit.arm.network import Controller  # noqa: F401

# %% tags=["show"]
from labkit.arm.network import PaperNet

# %% [markdown]
# The loss compares the 15 outputs with the expert's labels:
#
# $$L = L_\text{velocities} + L_\text{gripper} + L_\text{cube} + L_\text{tip}$$
#
# The gripper's command is a choice among three (leave, open, close), so its term is a cross-entropy. The others are
# each the mean of $|\text{error}|^p$, with $p = 2$ in the paper. No command depends on the two positions: these
# *auxiliary* outputs are there to make the network learn what matters in the image.

# %% tags=["exercise"]
from labkit.arm.training import control_loss

# %%
control_loss = check(control_loss)

# %% [markdown]
# The paper trains on its demonstrations as they come. To get by with a laptop, we help in three ways:
#
# - The loss uses $p = 1$, which cares more about the small errors near the cube and less about the rare huge ones. It
#   also gains a term for the cube's place *beside the tip*.
# - A `Curriculum` starts with plain looks, and later dwells on the last centimetres. Most of its examples are a single
#   frame held still, or the network would learn to copy the joints' motion in place of looking.
# - `Soap` replaces Adam. It needs fewer frames for the same loss.

# %% tags=["show"]
from labkit.arm.training import labelled_loss, offset_loss, train_end_to_end  # noqa: F401

# %%
torch.manual_seed(lesson.seed)
paper = PaperNet(Settings("paper"))
paper_frames = by_budget(budget, 64, 6400, 64_000)
losses = train_end_to_end(paper, batches, paper_frames, lesson.checkpoints, LiveCurve("The paper's network"))

# %% [markdown]
# That was only a taste of training, and the curve jumps where the extra term sets in. Has the network begun to *see*?
# Give it each clip's own images, and then another clip's. If it uses the images, the wrong ones must make its guess of
# the cube's position much worse. Beside yours is the shipped `paper`: the same code, run for a million frames.

# %%
clips, joints_rad, labels = batches.clips(step=-1, count=by_budget(budget, 2, 32, 64), size_px=256)
for whose, model in (("Yours", paper), ("Shipped", load_network(shipped_weights("paper"))[0])):
    for name, shown in (("its own images", clips), ("the wrong images", clips.roll(1, dims=0))):
        with torch.no_grad():
            miss = model(shown, joints_rad)[:, -1, 9:12] - labels.positions[:, -1, :3]
        print(f"{whose}, with {name}: the cube is {100 * POSITION_UNIT_M * miss.norm(dim=-1).mean():.1f} cm off.")

# %% [markdown]
# A grasp needs about 2 cm. In the paper, and here too, this network takes hundreds of thousands of frames to succeed.
# Why so many? The cube is some 100 of 65,536 pixels, and the loss only says "your answer is 10 cm off", never *which
# pixels* mattered. And as the strides shrink the image to a single cell, "where" must be recoded into channels, and
# learnt anew for every part of the image.
#
# ## 2. Say where things are
#
# The simulator knows which pixel shows the cube, so let us say so. The lab's encoder draws a 32x32 **heatmap** for each
# of four *keypoints*: the cube, the basket and both fingertips. Its target puts all the mass at the keypoint. Now every
# cell gets its own lesson from every frame, and a filter that finds the cube in one place finds it everywhere.
#
# A cell is 4 pixels wide, about 4 cm, which is too coarse for a grasp. So we share the mass between neighbours. With
# $n$ cells a side and the keypoint at $(u, v)$, the cell in row $i$ and column $j$ gets
#
# $$\max(0,\ 1 - |n v - (i + 0.5)|) \cdot \max(0,\ 1 - |n u - (j + 0.5)|)$$

# %% tags=["exercise"]
from labkit.arm.heatmaps import heatmap_targets

# %%
heatmap_targets = check(heatmap_targets)

# %%
targets = heatmap_targets(true_points, 32)
gallery(list(map(with_heatmaps, images[:6].numpy(), targets.numpy())), columns=6)

# %% [markdown]
# The cube is orange, the basket blue, and the fingers yellow and white. To get from a heatmap back to a point, the
# largest cell would again be too coarse. The **soft-argmax** takes the centre of mass instead. With logits $z_{ij}$:
#
# $$p_{ij} = \frac{e^{z_{ij}}}{\sum_{kl} e^{z_{kl}}}, \qquad u = \sum_{ij} p_{ij}\, \frac{j + 0.5}{\text{columns}},
# \qquad v = \sum_{ij} p_{ij}\, \frac{i + 0.5}{\text{rows}}$$

# %% tags=["exercise"]
from labkit.arm.heatmaps import soft_argmax

# %%
soft_argmax = check(soft_argmax)

# %%
round_trip = soft_argmax(targets.log())
print(f"From points to heatmaps and back, the largest error is {128 * (round_trip - true_points).abs().max():.4f} px.")

# %% [markdown]
# `LabNet` has the same inputs and outputs as `PaperNet`, but all that its controller learns of the image is four
# points. We train it in two stages. First the encoder learns to see. `feed` gives each step's frames, and `spoil` puts
# them through a random bad camera.

# %% tags=["show"]
from labkit.arm.network import LabNet

# %% tags=["show"]
from labkit.arm.training import keypoint_errors, train_encoder

# %%
recipe = recipe_for(budget)
torch.manual_seed(lesson.seed)
network = LabNet(Settings("lab", width=recipe.width, hidden=recipe.hidden))
losses = train_encoder(network, batches, recipe, lesson.checkpoints, LiveCurve("Learning to see"))

# %% [markdown]
# This loss cannot reach 0: a target shared among four cells has an entropy of its own, 1 on average. Here is what your
# encoder makes of the frames from the top of the lesson, and how far off it is on frames that it has never seen.

# %%
errors = keypoint_errors(network, batches, recipe.error_frames)
for name, error_px in zip(KEYPOINTS, 128 * errors.norm(dim=-1).T, strict=True):
    print(f"{name:>12}: median error {error_px.median():.2f} px; over 3 px in {(error_px > 3).float().mean():.1%}")
with torch.no_grad():
    heatmaps = network.encoder(images).flatten(2).softmax(-1).unflatten(2, (32, 32))
gallery(list(map(with_heatmaps, images.numpy(), heatmaps.numpy())), columns=6)

# %% [markdown]
# ## 3. Learn to move, without drawing anything
#
# The controller sees only keypoints, and those we can *calculate*: project the true positions through a random camera,
# then add mistakes picked from your encoder's `errors`. With no image to draw or encode, a step is cheap, and the
# controller practises under thousands of cameras.

# %% tags=["show"]
from labkit.arm.training import train_controller

# %%
losses = train_controller(network, batches, errors, recipe, lesson.checkpoints, LiveCurve("Learning to move"))
frames = recipe.frames + recipe.error_frames
save_network(lesson.folder / "arm-lab.safetensors", network, account(batches, budget, frames))
print(f"Trained on {frames:,} drawn frames.")

# %% [markdown]
# ## 4. Let it drive
#
# A low loss proves little, because a policy's small errors add up. The paper's test puts the cube in each cell of a
# 4x4 grid, once with the basket on each side: 32 trials. It marks whether the tip came within 2 cm of the cube
# (*vicinity*), whether the cube was lifted (*grasp*), and whether it ended in the basket (*full*). The textures are new
# to your network.

# %%
marks = run_trials(network, by_budget(budget, 2, 32, 320), lesson.seed)
for mark in MARKS:
    print(f"{mark:>8}: {rate_text(sum(trial[mark] for trial in marks), len(marks))}")
grid_figure(marks)

# %% [markdown]
# The brackets hold the 95% interval: 32 trials leave a lot of doubt. Now watch a trial, with the heatmaps and the
# auxiliary outputs drawn on the frames. If any failed, put its number in `number`. Did the network *see* wrongly, or
# *move* wrongly?

# %%
print("Failed trials:", [number for number, trial in enumerate(marks) if not trial["full"]])
replay = Replay(run_trial(ArmController(network), number=0, seed=lesson.seed))
display(replay)
replay.picture()

# %% [markdown]
# For comparison, the shipped `lab`, which is this recipe at the full budget, the shipped `paper`, and our run at the
# class budget:

# %%
Markdown(table("arm") + "\n\n" + table("arm-class"))

# %% [markdown]
# ## Your experiment: move the camera
#
# In training, the camera was never more than 10 cm to either side. Nobody tells the network where it is. Now move it
# 25 cm and 60 cm to the left, still aimed at the table.
#
# **Predict first:** which of the three marks survive each move? Then run the cell.

# %%
tries, rows = by_budget(budget, 1, 12, 64), []
for side_m in (0.25, 0.6):
    moved = run_trials(network, tries, lesson.seed, table=WORKCELL.with_range("camera.y_m", side_m, side_m))
    rows.append({"camera moved (m)": side_m} | {mark: f"{sum(t[mark] for t in moved)} of {tries}" for mark in MARKS})
Markdown(markdown(rows))

# %% [markdown] tags=["question"]
# **Written answer.** What did you predict, and what did your seed give? The network is never told where the camera
# is: why can it cope with some movement, and what goes wrong with more? Replay a trial to find out, by passing the same
# `table` to `run_trial`.

# %% [markdown] tags=["answer"]
# I predicted that 25 cm would do little harm, which held, and that 60 cm would break everything, which did not: the arm
# still reached and grasped most cubes, and lost the most on the full task. The controller steers by the *difference*
# between the cube and the fingers in the image, and that is zero at a grasp wherever the camera stands, so a moved
# camera mostly bends the approach. The basket is harder: the gripper must stop *above* it, and how that looks depends
# on the viewpoint. Randomisation gives robustness inside its ranges and a little beyond; it promises nothing farther
# out. Twelve trials can show only large differences.

# %% [markdown]
# ## The paper, and where the lab differs
#
# | | James et al. | this lab | why |
# |---|---|---|---|
# | encoder | eight strided convolutions, 256 px | heatmaps and soft-argmax, 128 px | it keeps position |
# | labels | commands, cube and tip positions | also four keypoints in each frame | they are free in a simulator |
# | training | end to end, a million frames | two stages, under a tenth of the frames | minutes on a laptop |
# | test | simulation and a real arm | simulation only | we have no arm |
#
# The price: we chose the keypoints by hand, and the controller is blind to everything else. The paper's network could
# learn a task whose important things we cannot name.
#
# ## Three questions
#
# <details><summary>The network is not told whether the gripper is open. How can it know?</summary>
#
# From the distance between the two finger keypoints: wide open, stopped by a cube, or shut on nothing. Four frames also
# show which way they are moving.
# </details>
#
# <details><summary>Why does <code>LabNet</code> apply <code>near_peak</code> before your soft-argmax?</summary>
#
# If a reddish ball gets 20% of the mass, the centre of mass lies between ball and cube, where there is nothing. Keeping
# the cells around the peak picks one of the two.
# </details>
#
# <details><summary>Why add the encoder's errors when training the controller?</summary>
#
# On perfect keypoints it would learn to trust differences of a tenth of a pixel, which the encoder cannot deliver, and
# it would never learn to ride out one bad frame. It is domain randomisation again, for the controller's inputs.
# </details>

# %%
lesson.progress()
