# %% [markdown]
# # 03 The Semantic Net
#
# "Go to *that*", you say, and draw a box. Or you just say "teddy bear". A moment later the robot has moved, and the
# thing is larger, off to one side and half hidden. Where is it now?
#
# DIViS (Sadeghi 2019) answers with a **goal map**: a small grid that is high where the goal is. Its policy sees only
# maps, never pixels, so it can go to objects that it has never met. In this lesson you make goal maps in three ways.
# Afterwards you can
#
# - find a crop again by correlating features, as the paper does;
# - do better by learning what the goal is *not*;
# - learn where objects are from labels that only say *whether* they are in the picture.
#
# Six exercises, about 50 minutes, with two short waits. You need matrices and a little PyTorch.

# %%
import numpy as np
import torch
from IPython.display import Markdown, display
from ipywidgets import Dropdown

from labkit.core.budget import by_budget, default_budget
from labkit.core.figures import Picture
from labkit.core.parallel import fan_out, seeded
from labkit.core.results import markdown
from labkit.course.lesson import Lesson
from labkit.vision.approaches import approach
from labkit.vision.backbone import Features
from labkit.vision.crops import crop_kernel, unit_rows
from labkit.vision.labels import split_into_cells
from labkit.vision.names import INDOOR
from labkit.vision.perception import Perception
from labkit.vision.pictures import Panel, figure_of, motorcycle
from labkit.vision.train_categories import rendered_cells
from labkit.vision.views import category_masks, room_shots
from labkit.widgets.curve import LiveCurve
from labkit.widgets.redrawn import redrawn
from labkit.widgets.score_map import ScoreMap

# %% tags=["parameters"]
budget = default_budget()  # "smoke", "class" or "full"
student = ""  # your name: it sets the seed of your own experiment

# %%
lesson = Lesson("03_semantic_net", budget, student, solved=True)
check = lesson.check

# %%
eyes = Perception.pretrained()
drive = approach(0, "dev")  # frames on the way to one piece of furniture
first, *later = eyes.encode([drive.frames[index].rgb for index in (0, 2, 3, 5, 7)])
views = [Panel("later", each.image) for each in later]
figure_of([Panel(f"the goal: {drive.item.category}", first.image, box=drive.box), *views])

# %% [markdown]
# ## 1. Correlation
#
# Comparing pixels fails as soon as the light or the angle changes. So we compare *features*. The backbone of lesson 02
# cuts an image into 9x12 cells and describes each with a vector of 384 numbers. (The Collision Net read two layers,
# 768 numbers; here we use only the deepest.) Cells that show similar things get
# vectors that point in similar directions. Scale two vectors to length 1, and their dot product is the cosine of the
# angle between them: 1 for the same direction.
#
# The paper slides the crop's features $G$ over the image's features $S$, like a stencil:
#
# $$\text{map}(r, c) = \frac{1}{hw} \sum_{i, j} S(r + i,\; c + j) \cdot G(i, j)$$
#
# The crop is $h$ by $w$ cells, and $(i, j)$ runs over them, counted from its centre. This is exactly what a
# convolution layer computes, with the crop as its one filter.

# %% tags=["exercise"]
from labkit.vision.crops import feature_correlation

# %%
feature_correlation = check(feature_correlation)

# %% [markdown]
# A map is useful if its highest cell is on the goal. That test is called *pointing*.

# %% tags=["exercise"]
from labkit.vision.scores import peak

# %%
peak = check(peak)


# %%
def correlation_maps(start: Features, box: tuple[int, int, int, int], frames: list[Features]) -> list[np.ndarray]:
    kernel = crop_kernel(start, box)  # the features of the cells that the box touches
    return [feature_correlation(each.layers[-1], kernel).numpy() for each in frames]


def show(frames: list[Features], maps: list[np.ndarray]) -> Picture:
    pointed = [Panel("", each.image, point=peak(found)) for each, found in zip(frames, maps, strict=True)]
    return figure_of(pointed, [Panel(f"highest {found.max():.2f}", found) for found in maps])


show(later, correlation_maps(first, drive.box, later))

# %% [markdown]
# ## 2. Learn what the goal is not
#
# Correlation has two weaknesses. The stencil has one size, and the goal grows. And a box holds wall and floor too,
# which then match wall and floor everywhere. But the first frame also shows us, *outside* the box, plenty of what the
# goal is not. So treat it as a tiny training set: each cell is an example, labelled by its share inside the box.

# %% tags=["exercise"]
from labkit.vision.crops import box_cover

# %%
box_cover = check(box_cover)

# %%
figure_of([Panel("first frame", first.image, box=drive.box), Panel("labels", box_cover(drive.box, 168, 126, 9, 12))])

# %% [markdown]
# Now find one vector $w$, the *template*, whose dot product with each cell's features is near that cell's label. With
# the cells as the rows of $X$ and the labels in $y$, minimise $\lVert Xw - y\rVert^2 + \lambda \lVert w\rVert^2$. This
# is *ridge regression*. We have 108 examples and 384 unknowns, so many $w$ fit perfectly; the penalty $\lambda$ prefers
# a small one, which is less thrown by a new view. The minimum has a closed form, where $I$ is the identity matrix:
#
# $$w = (X^\top X + \lambda I)^{-1} X^\top y$$

# %% tags=["exercise"]
from labkit.vision.crops import ridge_template

# %%
ridge_template = check(ridge_template)


# %%
def template_maps(start: Features, box: tuple[int, int, int, int], frames: list[Features]) -> list[np.ndarray]:
    height, width = start.image.shape[:2]
    grid = start.layers[-1].shape[1:]
    labels = torch.tensor(box_cover(box, width, height, *grid), dtype=torch.float32).flatten()
    template = ridge_template(unit_rows(start.layers[-1]), labels, 1.0)  # unit_rows: one unit vector for each cell
    scores = [(unit_rows(each.layers[-1]) @ template).view(grid).numpy() for each in (start, *frames)]
    return [found / scores[0].max() for found in scores[1:]]  # 1 is as good a match as in the first frame


show(later, template_maps(first, drive.box, later))

# %% [markdown]
# The lab's own goal map adds three things to your template: a colour histogram, two enlarged looks at the crop, and a
# very small network that weighs these cues. Let us score all three methods on many approaches. A good map points at
# the goal when it is in view, and stays low when it is not.


# %%
def lab_maps(start: Features, box: tuple[int, int, int, int], frames: list[Features]) -> list[np.ndarray]:
    goal = eyes.goal_from_box(start, box)
    return [eyes.goal_map(each, goal) for each in frames]


METHODS = {"your correlation": correlation_maps, "your template": template_maps, "the lab's": lab_maps}


def trials(number: int) -> list[tuple[str, float, bool, float]]:
    """For each method and frame: the goal's share of the view, whether the map points at it, and the map's top."""
    run, found = approach(number, "dev"), []
    start, *frames = eyes.encode([frame.rgb for frame in run.frames])
    for name, method in METHODS.items():
        for frame, goal_map in zip(run.frames[1:], method(start, run.box, frames), strict=True):
            x, y = peak(goal_map)
            on_goal = split_into_cells(frame.ids == run.item.body, 9, 12).any(axis=-1)[int(9 * y), int(12 * x)]
            found.append((name, np.mean(frame.ids == run.item.body), on_goal, goal_map.max()))
    return found


# %%
results = sum(fan_out(trials, range(by_budget(budget, 3, 40, 200)), label="approaches"), [])
report = []
for name in METHODS:
    share, hit, top = np.array([row[1:] for row in results if row[0] == name]).T
    seen, gone = share > 0.01, share == 0
    report.append({"method": name, "pointing": f"{hit[seen].mean():.0%} of {seen.sum()}"})
    report[-1] |= {"top, goal in view": f"{top[seen].mean():.2f}", "top, goal out of view": f"{top[gone].mean():.2f}"}
Markdown(markdown(report))

# %% [markdown]
# Nothing that you wrote knows about the simulator, so it should work on real photos as it is. Here the box is drawn
# on one photo, and the search runs on the right-hand part of a second, taken from 19 cm further right. Move the box to
# something else. What happens if you pick one of the two wheels?

# %%
left, right, _ = motorcycle()
box = (530, 180, 615, 255)  # x0, y0, x1, y1
start, moved = eyes.encode([left, right[:405, 141:]])
found = {name: method(start, box, [moved])[0] for name, method in METHODS.items()}
pointed = [Panel(name, moved.image, point=peak(goal_map)) for name, goal_map in found.items()]
figure_of([Panel("the goal", left, box=box), *pointed])

# %% [markdown]
# ## 3. Goals by name
#
# To find "a chair" with no crop, we need a template for chairs in general. Drawing boxes on thousands of photos is
# slow work, while noting "this photo has a chair in it" is quick. Learning *where* from labels that only say *whether*
# is called **weak supervision**, and it is how the paper trains its Semantic Net, on the COCO photos.
#
# We do the same on rendered views, which need no download. The simulator knows where everything is, but we keep that
# for scoring. Training gets ten yes-or-no labels for each image, and nothing else.

# %%
rooms, test_rooms = by_budget(budget, (8, 3), (150, 40), (700, 100))
cells, hidden = rendered_cells(eyes.backbone, rooms, seed=lesson.seed, store=lesson.folder / "features")
test_cells, test_shares = rendered_cells(eyes.backbone, test_rooms, "dev", store=lesson.folder / "features")
labels = hidden.mean(dim=1) > 0.02  # (images, categories): does it fill 2% of the image?
mean = cells.mean(dim=(0, 1))
cells, test_cells = cells - mean, test_cells - mean  # (images, 108 cells, 384 channels), centred
print(f"{len(cells)} images:", ", ".join(f"{int(n)} {name}" for n, name in zip(labels.sum(0), INDOOR, strict=True)))

# %% [markdown]
# It is a chicken-and-egg problem. If we knew which cells are chair, we could fit a template, which for a category we
# call a *filter*. If we had the filter, we could find the cells. So start with a rough filter, and take turns.
#
# **Turn one: find the cells.** In each image that is labelled "chair", trust the ten cells that the filter likes best.

# %% tags=["exercise"]
from labkit.vision.categories import top_cell_means

# %%
top_cell_means = check(top_cell_means)

# %% [markdown]
# **Turn two: fit the filter.** The mean of those cells, over all chair images, is a *prototype* $p$. It is a poor
# filter by itself, because much of it lies along directions in which all cells vary a lot, such as "floor or not". The
# covariance matrix $C$ of all cells measures that variation, and dividing by it leaves what is special about chairs:
#
# $$w = (C + s I)^{-1} p$$
#
# This is called *whitening*. The small number $s$ plays the part of ridge regression's $\lambda$.

# %% tags=["exercise"]
from labkit.vision.categories import whitened_filter

# %%
whitened_filter = check(whitened_filter)

# %% [markdown]
# Here is the whole method. Round 1 is the rough start: a filter fitted to each image's *mean* cell. The curve is
# pointing in unseen rooms, which the training never looks at.

# %%
covariance = cells.flatten(0, 1).T.cov()


def pointing(filters: torch.Tensor) -> float:
    """Over unseen images and the categories in them: how often the highest cell shows that category."""
    best = (test_cells @ filters.T).argmax(dim=1, keepdim=True)
    return (test_shares.gather(1, best)[:, 0] > 0)[test_shares.mean(dim=1) > 0.02].float().mean().item()


def learn(labels: torch.Tensor, title: str, count: int = 10, rounds: int = 5) -> torch.Tensor:
    curve = LiveCurve(title, label="pointing", x_label="round")
    filters = torch.stack([ridge_template(cells.mean(dim=1), has - has.mean(), 0.3) for has in labels.float().T])
    for number in range(1, rounds + 1):
        curve(number, rounds + 1, pointing(filters))
        for k, has in enumerate(labels.T):
            if has.any():
                prototype = top_cell_means(cells[has], filters[k], count).mean(dim=0)
                filters[k] = whitened_filter(prototype, covariance, 1.0)
    curve(rounds + 1, rounds + 1, pointing(filters))
    return filters


filters = learn(labels, "Learning where from whether")

# %% [markdown]
# No one told these filters where anything is. Here they are in unseen rooms, on four views of
# the chosen category.

# %%
shots = [shot for number in range(0, by_budget(budget, 10, 60, 60), 5) for shot in room_shots(number, "dev")]
areas = np.array([category_masks(shot).mean(axis=(1, 2)) for shot in shots])


def show_category(category: str) -> Picture:
    k = INDOOR.index(category)
    frames = eyes.encode([shots[index].frame.rgb for index in np.argsort(abs(areas[:, k] - 0.1))[:4]])
    strongest = (cells @ filters[k]).max().clamp(min=1e-6)
    return show(
        frames, [((unit_rows(each.layers[-1]) - mean) @ filters[k] / strongest).view(9, 12).numpy() for each in frames]
    )


show_category("chair")

# %% [markdown]
# Try the others. Which category is confused with which, and do the two tend to appear together, or look alike?

# %%
redrawn(show_category, Dropdown(options=INDOOR, value="teddy bear", description="category"))

# %% [markdown]
# ## 4. Your experiment: careless labels
#
# Cheap labels are often wrong. Give a share of the images the labels of some other image, chosen by your seed.
#
# **Predict first.** With half of the images mislabelled, will pointing fall by about half, by more, or by less?
# Afterwards, find the share at which the method breaks down.

# %%
wrong_share = 0.5
rng = seeded("careless labels", lesson.seed)
spoiled = rng.permutation(len(labels))[: round(wrong_share * len(labels))]
careless = labels.clone()
careless[spoiled] = labels[rng.permutation(spoiled)]
careless_filters = learn(careless, f"With {wrong_share:.0%} of the images mislabelled")
print(f"pointing: {pointing(filters):.0%} with true labels, {pointing(careless_filters):.0%} with careless ones")

# %% [markdown] tags=["question"]
# **Written answer.** What did you predict, and what did your seed give? Explain it by what a wrongly labelled image
# adds to the prototype. What kind of wrong label would do more harm than these random ones?

# %% [markdown] tags=["answer"]
# I predicted a fall of much less than half; the line above gives my two rates. The truly labelled images all add cells
# of the same object, while the wrong ones add whatever they happen to show, which differs from image to image and
# largely averages out. The prototype gets shorter but keeps its direction, and pointing depends only on the direction.
# Mistakes that agree with each other would be worse: if every couch were labelled "bed", the bed's prototype would
# turn towards couches, however many images we had.

# %% [markdown]
# ## The shipped category maps
#
# The lab's filters come from the same turns on a few hundred real COCO photos, and it knows more names than ten. They
# are scaled so that an absent object gives a low map. There is a motorcycle in this photo, but no sofa or toilet.

# %%
maps = {name: eyes.maps(left, eyes.goal_from_category(name)).goal for name in ("Motorbike", "sofa", "toilet")}
figure_of([Panel("photo", left), *(Panel(f"{name}: highest {m.max():.2f}", m) for name, m in maps.items())])

# %% [markdown]
# Now play. Drag a box, choose a category, or upload a photo of your own room. The arrow is what lesson 05's policy
# would do with these maps. Can you find a box that fools the goal map? What does the wrong match share with it?

# %%
widget = ScoreMap(left, box)
display(widget)
widget.picture()

# %% [markdown]
# ## The paper and the lab
#
# | | DIViS | here | why |
# |---|---|---|---|
# | features | a second VGG16, trained on COCO | the same frozen DINOv2 as the Collision Net | one pass a frame |
# | goal from a crop | correlation | templates and colour | it holds as the goal grows |
# | goal from a name | weak supervision on COCO | the same idea, in closed form | a few hundred photos suffice |
# | rendered furniture | | a small extra head, trained on masks | our furniture is cruder than COCO's |
#
# ## Three questions
#
# <details><summary>1. Why can one policy follow both a crop and a name?</summary>
#
# It sees only the goal map, and both give a map that is high on the goal. How the map was made is hidden from it.
# </details>
#
# <details><summary>2. Every map has a highest cell. Why not rescale each map to run from 0 to 1?</summary>
#
# With the goal out of view, the best of the wrong cells would become 1, and the robot would drive to it with full
# confidence. A low map tells the policy to turn and search.
# </details>
#
# <details><summary>3. Every toothbrush in your photos is by a sink. What might its filter learn?</summary>
#
# The sink, which is larger and predicts the label just as well. Only images with one and not the other can tell
# them apart.
# </details>

# %%
lesson.progress()
