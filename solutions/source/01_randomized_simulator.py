# %% [markdown]
# # 01 A randomised simulator
#
# A network learns whatever is easiest. If every training floor is brown, "brown means safe" is easiest, and the robot
# will drive into the first brown couch that it meets. So we build a simulator in which only shape can be trusted.
#
# After this lesson you will be able to
#
# - work out which pixel shows a point in the room;
# - make endless textures from Perlin noise;
# - furnish a room at random, and measure what randomising its look is worth.
#
# There are six exercises, and it takes about 75 minutes. You need NumPy broadcasting and a little trigonometry.

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown

from labkit import Camera
from labkit.core.budget import by_budget, default_budget
from labkit.core.parallel import seeded
from labkit.core.results import markdown
from labkit.course.lesson import Lesson
from labkit.widgets.explorer import RandomizationExplorer
from labkit.widgets.plots import gallery
from labkit.world.camera import focal_length, look_at
from labkit.world.furniture import MAKERS
from labkit.world.looks import dress
from labkit.world.randomization import ROOMS, Randomization
from labkit.world.render import render
from labkit.world.rooms import FLOOR, furnish, make_room
from labkit.world.scene import Material
from labkit.world.shapes import quad
from labkit.world.textures import TEXTURE_PX, pack, random_gradients

# %% tags=["parameters"]
budget = default_budget()  # "smoke", "class" or "full"
student = ""  # your name: it sets the seed of your own experiment

# %%
lesson = Lesson("01_randomized_simulator", budget, student, solved=True)
check = lesson.check

# %% [markdown]
# A simulator gives more than a picture. For every pixel it also knows the depth and the object, and later lessons will
# use those as labels that cost nothing.

# %%
room, size = make_room("train", 0), (320, 240)
scene = dress(room, seeded(3))
view = Camera(hfov_deg=70, height_m=1.2, pitch_deg=15).at(room.size_m[0] - 0.8, room.size_m[1] / 2, np.pi)
frame = render(scene, view, size)
gallery([frame.rgb, frame.depth, frame.ids], ["colour", "depth (m)", "object id"], columns=3)

# %% [markdown]
# ## From the room to a pixel
#
# Which pixel shows the corner of that table? It takes two steps. First describe the point in the **camera's frame**,
# where x points right, y down and z straight ahead. A change of frame is a rotation $R$ and then a translation $t$,
# kept together in one 4x4 matrix:
#
# $$T = \begin{pmatrix} R & t \\ 0 & 1 \end{pmatrix}, \qquad p_a = R\,p_b + t$$
#
# Here $p_b$ is the point in frame $b$, and $p_a$ the same point in frame $a$. We name such a matrix `a_from_b`, so that
# code reads like the maths: `camera_from_world` takes world points and gives camera points.

# %% tags=["exercise"]
from labkit.world.camera import transform

# %%
transform = check(transform)

# %% [markdown]
# Then let the point's light pass through a pinhole. Twice as far away means half as far from the image's centre:
#
# $$u = f\,\frac{x}{z} + \frac{W}{2}, \qquad v = f\,\frac{y}{z} + \frac{H}{2}$$
#
# $(u, v)$ is the pixel, $W$ and $H$ are the image's width and height, and $f$ is the focal length in pixels. A camera
# that spans the angle $\theta$ from side to side has $f = (W/2) / \tan(\theta/2)$, which is `focal_length`.

# %% tags=["exercise"]
from labkit.world.camera import pinhole

# %%
pinhole = check(pinhole)

# %% [markdown]
# Now project the corners of every triangle of the furniture. If your camera agrees with the renderer's, the dots sit on
# the furniture. Hidden corners show too: deciding what is in front is the renderer's other job.

# %%
corners = transform(view.camera_from_world, room.model.vertices[room.model.vertex_body > 1])
pixels = pinhole(corners[corners[:, 2] > 0.1], focal_length(view.hfov_deg, size[0]), size)

plt.imshow(frame.rgb, extent=(0, size[0], size[1], 0))
plt.scatter(*pixels.T, s=2, color="black")
plt.axis((0, size[0], size[1], 0))
plt.show()

# %% [markdown]
# ## Textures from noise
#
# Independent random pixels look like nothing real: they blur to grey from a metre away. Real surfaces vary smoothly,
# at many scales at once. **Perlin noise** gets the smoothness from a coarse lattice with a random slope at each point.
# A pixel blends the ramps of the four lattice points around it.
#
# Blending them linearly would leave creases along the lattice, so the weight follows a curve that is level at both
# ends. With $t$ from 0 to 1 across a cell:
#
# $$\mathrm{fade}(t) = 6t^5 - 15t^4 + 10t^3$$

# %% tags=["exercise"]
from labkit.world.textures import fade

# %%
fade = check(fade)

# %% [markdown]
# Here is the noise itself, using your `fade`. Each **octave** has a lattice twice as fine as the one before.

# %% tags=["show"]
from labkit.world.textures import perlin

# %%
rng = seeded(lesson.seed)
lattices = (2, 4, 8, 16)
octaves = np.array([perlin(random_gradients(rng, cells), TEXTURE_PX) for cells in lattices])
gallery(octaves, [f"{cells} x {cells} lattice" for cells in lattices], cmap="gray")

# %% [markdown]
# Adding the octaves $n_k$ gives detail at every scale. The **persistence** $p$ says how much each finer one counts:
#
# $$n = \sum_{k=0}^{K-1} p^k\, n_k$$

# %% tags=["exercise"]
from labkit.world.textures import fractal

# %%
fractal = check(fractal)

# %% [markdown]
# James et al. compose the noise with other functions, such as a sine wave. Stripes that the noise pushes sideways look
# like marble or wood:
#
# $$m = \tfrac12 + \tfrac12 \sin\big(2\pi\,(a\,x + b\,n)\big)$$
#
# $x$ runs from 0 to 1 across the image, $a$ is the number of veins, and the turbulence $b$ is how far they are pushed.

# %% tags=["exercise"]
from labkit.world.textures import marble

# %%
marble = check(marble)

# %%
noise = fractal(octaves, 0.5)
mine = [noise, fractal(octaves, 1.0), marble(noise, 3, 1.0), marble(noise, 6, 4.0)]
gallery(mine, ["persistence 0.5", "persistence 1", "3 calm veins", "6 wild veins"], cmap="gray")

# %% [markdown]
# ## A room of your own
#
# To furnish a room, drop each piece at a random place and try again if it lands on another. We compare the rectangles
# around the pieces. Two intervals overlap when **each begins before the other ends**, and two rectangles overlap when
# their intervals do so along both x and y. A gap moves each "end" outwards by that much.

# %% tags=["exercise"]
from labkit.world.rooms import overlaps

# %%
overlaps = check(overlaps)

# %%
rng = seeded(lesson.seed, "furniture")
bodies = [[(quad(6, 6), "floor")]]
lows, highs = np.empty((0, 2)), np.empty((0, 2))
for make in MAKERS.values():
    for _ in range(30):  # tries
        position, yaw = (*rng.uniform(-2, 2, 2), 0), rng.uniform(0, 2 * np.pi)
        pieces = [(mesh.placed(position, yaw), surface) for mesh, surface in make(rng)]
        outline = np.vstack([mesh.vertices[:, :2] for mesh, _ in pieces])
        if not overlaps(outline.min(axis=0), outline.max(axis=0), lows, highs, 0.1):
            bodies.append(pieces)
            lows, highs = np.vstack([lows, outline.min(axis=0)]), np.vstack([highs, outline.max(axis=0)])
            break
my_room = furnish((6, 6), bodies)

# %% [markdown]
# A material is two colours and a texture that blends between them. Give every surface one of your four textures and
# two random colours, three times over.

# %%
pictures = []
for _ in range(3):
    materials = [Material(tuple(rng.random(3)), tuple(rng.random(3)), int(rng.integers(4))) for _ in my_room.surfaces]
    my_scene = replace(dress(my_room, rng), materials=materials, textures=pack(mine))
    pictures.append(render(my_scene, look_at((4.5, 3.5, 3.2), (0, 0, 0), 60), (400, 300)).rgb)
gallery(pictures, columns=3)

# %% [markdown]
# ## One table for all the randomness
#
# The lab's rooms draw their looks from this table. `ROOMS.without("light")` is the same table with the light's rows
# held at their "off" values, so an experiment is just another table. Switch the groups off one by one in the widget.
# Which of them changes the picture most? Which would most change what a robot should do?

# %%
Markdown(markdown(ROOMS.rows()))

# %%
explorer = RandomizationExplorer()
explorer.picture()

# %%
explorer

# %% [markdown]
# ## Experiment: a learner that takes the short cut
#
# Here is about the simplest floor detector there is: a least-squares fit from each pixel's colour and row to "floor or
# not". We train it twice, on rooms with one fixed look and on randomised rooms, and test each on both kinds.
#
# **Predict first.** Which of the four accuracies will be the highest, and which the lowest?


# %%
def pixels_of(table: Randomization, split: str) -> tuple[np.ndarray, np.ndarray]:
    """Features (pixels, 21) and is-floor labels (pixels,) from rooms that are dressed by `table`."""
    features, labels = [], []
    for number in range(by_budget(budget, 6, 60, 200)):
        rng, room = seeded(lesson.seed, split, number), make_room(split, number)
        view = Camera(70, 1.2, 30).at(room.size_m[0] / 2, room.size_m[1] / 2, rng.uniform(0, 2 * np.pi))
        frame = render(dress(room, rng, table, textures=split), view, (48, 36))
        colour, row = frame.rgb.reshape(-1, 3) / 255 + 0.01, np.linspace(0, 1, 36).repeat(48)
        cues = np.column_stack([colour[:, :2] / colour.sum(axis=1, keepdims=True), colour[:, :2], row, 1 + 0 * row])
        first, second = np.triu_indices(6)
        features.append(cues[:, first] * cues[:, second])  # all products of two cues
        labels.append(frame.ids.ravel() == FLOOR)
    return np.vstack(features), np.concatenate(labels)


tables = {"fixed": ROOMS.without(*ROOMS.groups), "randomised": ROOMS}
tests = {name: pixels_of(table, "dev") for name, table in tables.items()}
for trained_on, table in tables.items():
    weights = np.linalg.lstsq(*pixels_of(table, "train"), rcond=None)[0]
    for tested_on, (features, is_floor) in tests.items():
        accuracy = ((features @ weights > 0.5) == is_floor).mean()
        print(f"trained on {trained_on:10} tested on {tested_on:10} {accuracy:.0%} of pixels right")
print(f"Always answering 'not floor' gets {1 - is_floor.mean():.0%}.")

# %% [markdown] tags=["question"]
# **Written answer.** What did you predict, and what did your seed give? Then add
# `"light only": ROOMS.without("colours", "textures", "shadows", "camera")` to `tables`. Tested on randomised rooms, how
# does that detector compare with the other two? Explain in three or four sentences.

# %% [markdown] tags=["answer"]
# Trained and tested on the fixed look, the detector scores highest, because one colour gives the floor away. The same
# detector is the worst on randomised rooms, where that colour means nothing. Training on randomised rooms gives up
# accuracy on the fixed look, but holds on both: it leans on the pixel's row, a cue that survives. Randomising the light
# alone lands between the two, since the floor is still the brown thing.

# %% [markdown]
# ## What the papers did
#
# Both papers randomise textures and light, and James et al. also move the camera and add clutter. DIViS uses rooms
# modelled by people; ours are procedural, so there are as many as we like, but they are simpler. We draw with a small
# rasteriser of our own (`labkit/world/raster.py`) and not with PyBullet's, because drawing is most of the cost of
# training on a laptop. It has one lamp and no bounced light: it is not meant to look real, only varied.
#
# ## Questions
#
# <details><summary>1. Same field of view, twice the image's width: what is the focal length?</summary>
#
# It doubles. It is measured in pixels, and the same angle now covers twice as many.
# </details>
#
# <details><summary>2. Why do the test rooms use textures that never occur in training?</summary>
#
# The real world will not use our textures. A score on familiar ones could come from remembering them.
# </details>
#
# <details><summary>3. Could there be too much randomisation?</summary>
#
# Yes, if it destroys the cue that the task needs. If the furniture's size and the camera's height both varied without
# limit, no network could tell near from far. Wide ranges also take more data and a larger network.
# </details>

# %%
lesson.progress()
