# %% [markdown]
# # 00 A tour: two robots that learned in a simulator
#
# Teaching a real robot by trial and error is slow, and breaks the robot. A simulator is fast and free, but it never
# looks quite like the world, and a network that has seen only one look fails on any other. That is the **reality gap**.
#
# The two papers behind this course cross it in the same way, by **domain randomisation**: make the simulator look so
# varied that the real world is just one more variation.
#
# - **DIViS** (Sadeghi, 2019): a mobile robot drives to whatever you point at, without touching anything else.
# - **James, Davison and Johns (2017)**: an arm puts a cube in a basket, from pixels straight to joint velocities.
#
# You will build both. Today you only watch and play, for about 20 minutes. Run each cell with Shift+Enter.

# %%
from IPython.display import Markdown
from skimage import data

from labkit import ArmController, Navigator
from labkit.arm.trials import run_trial
from labkit.core import results
from labkit.core.budget import by_budget, default_budget
from labkit.core.parallel import seeded
from labkit.course.lesson import Lesson
from labkit.nav.evaluation import evaluate
from labkit.nav.scenarios import benchmark
from labkit.widgets.drive import Drive
from labkit.widgets.plots import filmstrip, gallery, top_view
from labkit.widgets.replay import Replay
from labkit.widgets.score_map import ScoreMap
from labkit.world.looks import dress
from labkit.world.render import render

# %% tags=["parameters"]
budget = default_budget()  # "smoke", "class" or "full"
student = ""  # your name: it sets the seed of your own experiments

# %%
lesson = Lesson("00_tour", budget, student, solved=True)

# %% [markdown]
# ## One room, eight looks
#
# This is the mobile robot's view, from 30 cm above the floor. The furniture is the same in every picture. What could a
# network rely on, if colour, texture and light never stay the same?

# %%
scenarios = benchmark("dev", episodes=by_budget(budget, 2, 8, 8))
first = scenarios[0]
view = first.camera.at(*first.start)
gallery([render(dress(first.room, seeded(look)), view, (256, 192)).rgb for look in range(8)])

# %% [markdown]
# ## The mobile robot
#
# It gets a box around its goal in the first frame, and after that nothing but camera images: no map, no depth sensor.
# A step is a turn and up to 20 cm forward. It succeeds within 30 cm of the goal, and fails if it touches anything
# else. It has never seen these rooms or these textures.

# %%
navigator = Navigator.pretrained()
episodes = evaluate(navigator.policy, scenarios, navigator.eyes)
top_view(episodes)

# %% [markdown]
# The policy never sees the image itself. Networks tell it where obstacles are and what looks like the goal, as in the
# **score maps** below. It gives each action a **Q-value**, a guess at how well things will go, and takes the highest.
#
# Below is the longest of those drives. Move the slider to replay it. Do the policy's arrow and the arrow of the simple
# rule "head for the goal" ever disagree? Why there?

# %%
longest = max(episodes, key=lambda episode: (episode.result == "arrived", len(episode.actions)))
filmstrip(longest)

# %%
ScoreMap.of_episode(longest, navigator)

# %% [markdown]
# ## A real photo
#
# The collision map was learned from rendered rooms alone. Here it meets a real garage (from the Middlebury stereo data
# set, by Scharstein and others). Drag a box around something, or choose a category, and hover over the maps. Then
# upload a photo of your own room, taken from knee height. Can you find one that fools it?

# %%
photo = data.stereo_motorcycle()[0]
score_map = ScoreMap(photo, goal=(520, 180, 620, 280), navigator=navigator)
score_map.picture()

# %%
score_map

# %% [markdown]
# ## Your turn to drive
#
# Same camera and rules, but you cannot turn on the spot. Mind what has just slipped out of the side of the picture.

# %%
drive = Drive(first, navigator)
drive.picture()

# %%
drive

# %% [markdown]
# ## The arm
#
# It sees one camera image and its six joint angles, and answers with six joint velocities and "open", "close" or
# nothing for the gripper. The cube is held by friction alone. The overlays show where the network thinks things are.

# %%
replay = Replay(run_trial(ArmController.pretrained(), number=0))
replay.picture()

# %%
replay

# %% [markdown]
# ## How well do they work?
#
# A few episodes prove little, so `labkit eval` runs hundreds, and reports each rate with its 95% interval. These are
# results **in simulation**, on rooms and textures kept out of training. This course has not been run on a real robot.

# %%
columns = "policy", "success (95% interval)", "collisions", "episodes"
unseen = [{key: row[key] for key in columns} for row in results.rows("nav") if row["rooms"] == "unseen"]
Markdown(results.markdown(unseen) + "\n\n" + results.table("arm"))

# %% [markdown]
# ## What comes next
#
# | lesson | you build |
# |---|---|
# | 01 | the simulator's camera, its textures and a randomised room |
# | 02, 03 | the two networks that make the score maps |
# | 04, 05 | the rewards, the rollouts and the policy that drives |
# | 06 | the loop that drives a TurtleBot, or its simulated twin |
# | 07, 08 | the arm's demonstrations and its network |
# | 09, 10 | a measure of the arm's reality gap, and the loop that moves an xArm or its twin |
# | 11 | a better driver, among people who walk |
#
# Each lesson has a few short exercises. You write a function, and the next cell checks it and says what is wrong. Once
# it passes, the rest of the lesson runs on your code. Until then the lesson borrows ours and says so, which means that
# "Run All" always reaches the end. Each lesson stands alone, and this cell shows your progress in all of them.

# %%
lesson.progress()
