# %% [markdown]
# # 02 The Collision Net
#
# Look at the photo below. You can tell at once what you would bump into first, with one eye and no depth sensor. A
# robot with a single cheap camera needs the same skill. Learning it from real collisions would cost a lot of robots,
# so DIViS (Sadeghi 2019) learns it in a simulator, **where every pixel comes with its true depth for free**.
#
# In this lesson you train that network, on rendered rooms alone, and then show it the photo. Afterwards you can
#
# - turn a depth image into training labels;
# - put a small trainable head on a frozen, pretrained backbone, and write its loss;
# - measure the *reality gap*, and what randomisation does to it.
#
# Six exercises, about 50 minutes, with two waits of a minute or two. You need NumPy and a little PyTorch.

# %%
import math

import numpy as np
import torch
from IPython.display import Markdown, display
from ipywidgets import FloatSlider

from labkit.core.budget import by_budget, default_budget
from labkit.core.figures import Picture
from labkit.core.images import load_image
from labkit.core.results import markdown, rows
from labkit.core.training import fit
from labkit.course.lesson import Lesson
from labkit.vision.backbone import fast_arithmetic, load_backbone
from labkit.vision.collision import CollisionNet
from labkit.vision.heads import Head, save_head
from labkit.vision.perception import Perception
from labkit.vision.pictures import Panel, depth_panel, figure_of, motorcycle, tradeoff_figure
from labkit.vision.scores import cell_depths
from labkit.vision.train_collision import Example, batches, make_examples
from labkit.vision.views import room_shots
from labkit.widgets.curve import LiveCurve
from labkit.widgets.redrawn import redrawn
from labkit.world.camera import focal_length
from labkit.world.lens import PHOTOS
from labkit.world.rooms import FLOOR

# %% tags=["parameters"]
budget = default_budget()  # "smoke", "class" or "full"
student = ""  # your name: it sets the seed of your own experiment

# %%
lesson = Lesson("02_collision_net", budget, student, solved=True)
check = lesson.check

# %%
photo, _, photo_depth = motorcycle()
shot = room_shots(6, "dev")[4]  # one rendered view, with its camera
frame, camera = shot.frame, shot.camera
figure_of(
    [Panel("a real photo", photo), Panel("a rendered view", frame.rgb), depth_panel("its depth (m)", frame.depth)]
)

# %% [markdown]
# ## 1. Labels from depth
#
# *Depth* is the distance along the camera's optical axis. The paper asks one question of each part of the image: is
# there an obstacle within 1 m? The floor under the robot's nose is nearer than that, and so are rugs and shadows, but
# they are not obstacles. The renderer's `ids` say which object each pixel shows, so we can leave them out.
#
# A yes or no says nothing about a table 1.1 m ahead, so the lab adds a graded *nearness*. Both are one line:

# %% tags=["show"]
from labkit.vision.labels import near_obstacle, obstacle_nearness

# %% [markdown]
# A robot does not need an answer for every pixel. Our maps have 18 rows and 24 columns of *cells*, and each cell
# covers 7x7 pixels of a 168x126 frame. First gather each cell's pixels, so that any summary is one call.

# %% tags=["exercise"]
from labkit.vision.labels import split_into_cells

# %%
split_into_cells = check(split_into_cells)

# %% [markdown]
# How should 49 pixels become one label? Compare two ways, and look at the thinnest things. Which map would you
# rather drive by?

# %%
is_obstacle = frame.ids > FLOOR
print(f"{near_obstacle(frame.depth, is_obstacle).mean():.0%} of the pixels show an obstacle within 1 m")
nearness = split_into_cells(obstacle_nearness(frame.depth, is_obstacle), 18, 24)
by_mean, by_max = Panel("nearness: each cell's mean", nearness.mean(-1)), Panel("its maximum", nearness.max(-1))
figure_of([Panel("view", frame.rgb), by_mean, by_max])

# %% [markdown]
# A chair leg stops a robot as surely as a wall does, so for obstacles we keep the worst pixel. For distance we
# average, and we average the *logarithm*: mistaking 0.3 m for 0.6 m is as bad as mistaking 3 m for 6 m, and in
# logarithms the two errors are equal.

# %% tags=["exercise"]
from labkit.vision.labels import cell_targets

# %%
cell_targets = check(cell_targets)

# %%
log_depth, near, graded = cell_targets(frame.depth, is_obstacle, 18, 24)
figure_of([depth_panel("distance (m)", np.exp(log_depth)), Panel("collision", near), Panel("nearness", graded)])

# %% [markdown]
# ## 2. What geometry knows already
#
# One image cannot tell a room from a doll's house: scale the world and the camera's height together, and no pixel
# changes. But a robot knows how high its camera is, and that fixes the scale of everything that stands on the floor.
#
# A pixel $v$ rows below the image's centre looks along a ray that drops by $y = v / f$ for each metre of depth, where
# $f$ is the focal length in pixels. Tilt the camera down by the pitch $\theta$, and the ray loses
# $y \cos\theta + \sin\theta$ metres of height for each metre of depth. From the height $h$ it meets the floor at
#
# $$\text{depth} = \frac{h}{y \cos\theta + \sin\theta}$$
#
# If the denominator is zero or negative, the ray is at or above the horizon and never meets the floor.

# %% tags=["exercise"]
from labkit.vision.collision import floor_depth

# %%
floor_depth = check(floor_depth)

# %% [markdown]
# Divide the true depth by your floor's. The ratio should be 1 on the floor, and less on whatever stands in front of
# it. The network will get this floor as a hint whenever the camera is known.

# %%
down = (np.arange(126)[:, None] + 0.5 - 63) / focal_length(camera.hfov_deg, 168) * np.ones(168)
bare = floor_depth(down, camera.height_m, math.radians(camera.pitch_deg))
figure_of([Panel("view", frame.rgb), depth_panel("a bare floor (m)", bare), Panel("true / bare", frame.depth / bare)])

# %% [markdown]
# ## 3. Rooms that never look the same
#
# Our renders will never pass for photos. *Domain randomisation* does not try to: it varies everything that should
# not matter, until the real world is just one more variation. Besides lesson 01's colours, textures and lights, these
# views have loaded desks, glossy floors, blur, noise and cameras from ankle to head height.

# %%
figure_of(*([Panel("", each.frame.rgb) for each in room_shots(number)[2:]] for number in (0, 2, 3)))

# %% [markdown]
# A few thousand images are too few to learn to see from scratch, so we borrow the eyes. The *backbone*, DINOv2, is a
# network trained on millions of real photos without labels. It describes each 14x14 patch with a vector of
# *features*. We never change it, so each view passes through it once, and only a small *head* is trained.
#
# The next cell renders the views, computes their features and labels them with your `cell_targets`. The features are
# kept on disk, so running it again is quick.

# %%
backbone = load_backbone()
rooms, test_rooms, steps = by_budget(budget, (4, 2, 8), (200, 25, 600), (2500, 100, 7000))
store = lesson.folder / "features"
examples = make_examples(backbone, rooms, seed=lesson.seed, store=store, labeller=cell_targets)
unseen = make_examples(backbone, test_rooms, "dev", store=store, labeller=cell_targets)  # other rooms and textures
print(f"{len(examples)} views, with features {tuple(examples[0].cells.shape)}: channels, rows, columns")

# %% [markdown]
# ## 4. The head
#
# A patch of blank wall says nothing about its own distance. The clue is elsewhere: where the wall meets the floor, or
# what kind of scene this is. So the head's building block mixes each cell $x$ with its 3x3 neighbourhood and with the
# mean $\bar x$ of all the image's cells:
#
# $$x \leftarrow x + \text{out}\big(\text{GELU}(\text{local}(x) + \text{whole}(\bar x))\big)$$
#
# `local`, `whole` and `out` are convolutions, and GELU is a smooth ReLU. Adding $x$ back makes the block *residual*:
# it has only to learn a correction.

# %% tags=["exercise"]
from labkit.vision.collision import Context

# %%
Context = check(Context)

# %% [markdown]
# `CollisionNet` narrows the features to 128 channels, adds the camera's hints, applies three of your blocks with two
# attention layers between them, and doubles the grid to 18x24. It gives three numbers a cell, one for each label.
#
# ## 5. The loss
#
# Let $e$ be the predicted minus the true log depth of a cell, and $\bar e$ the mean of $e$ over that cell's image.
#
# $$L = 2\,\text{mean}\big(|e| + \max(e, 0) + |e - \bar e|\big)
# + \text{BCE}(\text{collision}) + \text{BCE}(\text{nearness})$$
#
# The second term is *caution*: guessing too far causes crashes, so it costs double. The third forgives a wrong overall
# scale, so that the network still learns a scene's *shape* from images whose scale it cannot know.
# BCE is the binary cross-entropy, $-t \log p - (1 - t) \log (1 - p)$ for a target $t$ and a
# probability $p$. The network gives *logits* $z$, with $p = \text{sigmoid}(z)$.

# %% tags=["exercise"]
from labkit.vision.collision import collision_loss

# %%
collision_loss = check(collision_loss)

# %% [markdown]
# Now train your blocks with your loss on your labels. If you interrupt the cell, run it again and it resumes.


# %%
def train(views: list[Example], title: str) -> Perception:
    torch.manual_seed(lesson.seed)
    net, batch_at = CollisionNet(backbone.channels, block=Context), batches(views, lesson.seed)

    def loss_at(step: int) -> torch.Tensor:
        cells, hints, targets = batch_at(step)
        with fast_arithmetic():
            outputs = net(cells, hints)
        return collision_loss(outputs, targets)

    fit(net, loss_at, steps, lr=2e-3, weight_decay=0.1, checkpoints=lesson.checkpoints, report=LiveCurve(title))
    return Perception(backbone, {"collision": Head("collision", backbone.name, net)})


mine = train(examples, "Your Collision Net")
saved = save_head(mine.heads["collision"], lesson.folder)  # later lessons can drive with it

# %% [markdown]
# Here it is in a room that it has never seen, with textures that it has never seen.

# %%
panels = []
for each in room_shots(11, "dev")[3:6]:
    maps = mine.maps(each.frame.rgb, camera=each.camera)
    truth = cell_targets(each.frame.depth, each.frame.ids > FLOOR, 18, 24)[1]
    guesses = [Panel("your collision map", maps.collision), depth_panel("your distance (m)", maps.distance)]
    panels.append([Panel("view", each.frame.rgb), Panel("true collision map", truth), *guesses])
figure_of(*panels)

# %% [markdown]
# ## 6. How good is it?
#
# Most cells are free, so a network that never warns is right most of the time: accuracy is a poor score. Ask two
# questions. *Recall*: of the real obstacles, how many did it notice? *Precision*: of its alarms, how many were real?

# %% tags=["exercise"]
from labkit.vision.scores import recall_and_precision

# %%
recall_and_precision = check(recall_and_precision)

# %% [markdown]
# An alarm is a cell whose probability passes a threshold. Each point below is one threshold, from 0.1 to 0.9.


# %%
def tradeoff(eyes: Perception) -> np.ndarray:
    """Recall and precision on the unseen views, at nine thresholds."""
    net = eyes.heads["collision"].net
    chance = np.concatenate([example.predicted_by(net)[1].sigmoid().flatten() for example in unseen])
    truth = np.concatenate([example.targets[1].flatten() > 0.5 for example in unseen])
    return np.array([recall_and_precision(chance > threshold, truth) for threshold in np.linspace(0.1, 0.9, 9)])


shipped = Perception.pretrained()
tradeoff_figure({"yours": tradeoff(mine), "shipped (20,000 views)": tradeoff(shipped)})

# %% [markdown]
# Move the threshold. Where would you set it for a robot that carries a full cup of tea? What does that cost?

# %%
chance = mine.maps(frame.rgb, camera=camera).collision


def show_alarms(threshold: float) -> Picture:
    title = "alarms: recall {:.2f}, precision {:.2f}".format(*recall_and_precision(chance > threshold, near > 0.5))
    return figure_of([Panel("view", frame.rgb), Panel("truth", near), Panel(title, 1.0 * (chance > threshold))])


show_alarms(0.5)

# %%
redrawn(show_alarms, FloatSlider(0.2, description="threshold", min=0.05, max=0.95, step=0.05, continuous_update=False))

# %% [markdown]
# ## 7. Your experiment: break the randomisation
#
# Train a second network on the same rooms from the same places, with the randomisation switched off. Every sofa is
# then the same colour, under the same lamp, through a perfect lens.
#
# **Predict first.** Will its training loss be lower or higher than your first network's? And its error on unseen
# randomised rooms? And on the real photo? Afterwards, try switching off only some of the groups.

# %%
switched_off = ("colours", "textures", "light", "shadows", "lens")
table = PHOTOS.without(*switched_off)
figure_of([Panel("", each.frame.rgb) for each in room_shots(2, table=table)[2:]])

# %%
plain_examples = make_examples(backbone, rooms, seed=lesson.seed, table=table, store=store, labeller=cell_targets)
plain = train(plain_examples, "Without randomisation")

# %% [markdown]
# Now the real photo. Its true depth was measured with structured light, and no network here was trained on it. The
# *typical error* is the mean of $|e|$, as a factor: 1.2 means about 20% too near or too far.

# %%
networks = {"not randomised": plain, "yours": mine, "shipped": shipped}
distances = {name: eyes.maps(photo).distance for name, eyes in networks.items()}
true_m = cell_depths(photo_depth, *distances["yours"].shape)
report = []
for name, eyes in networks.items():
    net = eyes.heads["collision"].net
    rendered = np.mean([(each.predicted_by(net)[0] - each.targets[0]).abs().mean() for each in unseen])
    real = np.nanmean(np.abs(np.log(distances[name] / true_m)))
    report.append({"typical error": name, "unseen rooms": f"{np.exp(rendered):.2f}", "photo": f"{np.exp(real):.2f}"})
display(Markdown(markdown(report)))
guessed = [depth_panel(name, distance, 5) for name, distance in distances.items()]
figure_of([Panel("photo", photo), depth_panel("true depth (m)", true_m, 5), *guessed])

# %% [markdown]
# This photo was taken through a narrow lens, 41 degrees wide. That makes things look nearer than they are, and the
# networks were not told. One photo is an anecdote, and your seed may tell a different one from your neighbour's.
#
# Here are scores on 94 real photos with depth; the "class" rows were trained as yours were. *AUROC*
# is the chance that a cell within 1 m is ranked nearer than one beyond it, so 0.5 is guessing. What matters most: the
# randomisation, the backbone, or knowing the camera? (AUROCs within 0.02 of each other are a tie on so few photos.)

# %%
columns = ("name", "nearness_auroc", "recall", "precision")
Markdown(markdown([{column: row[column] for column in columns} for row in rows("perception")]))

# %% [markdown] tags=["question"]
# **Written answer.** What did you predict? Give your two networks' final training losses and their typical errors on
# the unseen rooms and on the photo. Why can the training loss not tell you which network to put on a robot?

# %% [markdown] tags=["answer"]
# I predicted that the plain network would have the lower training loss and the larger error everywhere else. The
# losses are at the top right of the two curves, and the errors are in the table. With fixed looks a colour or a shade
# can stand in for distance, which makes the training set easier, and that short cut fails in any other room. The
# training loss is measured on the looks that a network was trained on, so it rewards the short cut; only data from
# elsewhere exposes it. I would not rank the two by the photo alone, because one image has one overall scale, and a
# lucky guess at it decides the score.

# %% [markdown]
# ## Your own photo
#
# Put a photo of your room beside this notebook and give its name. Does the floor count as a collision?

# %%
my_photo = ""  # such as "room.jpg"
image = load_image(my_photo) if my_photo else photo
maps = mine.maps(image)
figure_of([Panel("photo", image), depth_panel("distance (m)", maps.distance), Panel("collision", maps.collision)])

# %% [markdown]
# ## The paper and the lab
#
# | | DIViS | here | why |
# |---|---|---|---|
# | network | a fully convolutional VGG16 | a small head on frozen DINOv2 | trains in minutes on a CPU |
# | output | obstacle within 1 m | that, plus distance and nearness | a policy can plan beyond 1 m |
# | camera | not an input | height, pitch and view, if known | they fix the scale |
# | real depth in training | none | none | |
#
# ## Three questions
#
# <details><summary>1. The floor 40 cm ahead is nearer than 1 m. Why is it not a collision?</summary>
#
# The robot drives over it. A low camera always sees near floor, so a map that marked it would always say "stop".
# </details>
#
# <details><summary>2. Why does a network trained only on renders work on photos at all?</summary>
#
# The backbone learnt from real photos, and gives a rendered chair and a real one similar features. Randomisation then
# stops the head from relying on the features in which they differ.
# </details>
#
# <details><summary>3. The camera is 0.6 m high, but you tell the network 0.3 m. What happens?</summary>
#
# The floor's depth is proportional to the height, so the hint says that the floor is half as far as it is. The network
# trusts the hint, judges things too near, and the robot becomes timid.
# </details>

# %%
lesson.progress()
