# %% [markdown]
# # 11 Capstone: among people who walk
#
# DIViS ends with a wish: that its robot could cope with things that move. Today the room has two people in it, who
# walk back and forth and never look where they are going, and the goal drifts too. Your job is to hand in a better
# driver than the one you are given. Your instructor scores it on scenarios that you cannot see.
#
# After this lesson you will be able to
#
# - read what a planning policy believes, and say why it crashed;
# - improve a policy that has no gradient, by evolution;
# - tell a real improvement from luck.
#
# There are four exercises, about 60 minutes in all. The open part at the end takes as long as you like.

# %%
from functools import partial

import numpy as np
from IPython.display import Markdown

from labkit import Perception
from labkit.core import results
from labkit.core.budget import by_budget, default_budget
from labkit.core.parallel import fan_out, seeded
from labkit.core.training import rounds
from labkit.course.lesson import Lesson
from labkit.nav.evaluation import evaluate
from labkit.nav.habits import Habits
from labkit.nav.policy import load_policy
from labkit.nav.scenarios import benchmark, training_scenarios
from labkit.nav.scout import Scout
from labkit.nav.tuning import SPREADS, outcomes, try_out
from labkit.widgets.chart_view import chart_view
from labkit.widgets.curve import LiveCurve
from labkit.widgets.plots import bars, drives

# %% tags=["parameters"]
budget = default_budget()  # "smoke", "class" or "full"
student = ""  # your name: it sets the seed of your own search

# %%
lesson = Lesson("11_capstone", budget, student, solved=True)
check = lesson.check
eyes = Perception.pretrained()

# %% [markdown]
# ## The driver that you are given
#
# The `lab` policy has three parts. A network turns each frame into a **scan**: how far the nearest thing is in 24
# wedges of the view, and whether it is the goal or a person. A **chart** remembers the scans. A **planner** finds the
# cheapest route on the chart, where a step costs 1, and more if it passes close to something.
#
# How much more is a matter of character, and a few numbers decide it: the policy's **habits**.

# %% tags=["show"]
from labkit.nav.habits import Habits  # noqa: F811

# %% [markdown]
# Yours starts out reckless. Here it drives from pixels, with failures first. A dotted line is a person's walk, and the
# room is drawn as it was at the last step.

# %%
reckless = Habits(contact=4, unseen=1, person=4, far_person=1, person_m=0.13, forget=0.25)
scenarios = benchmark("dev-moving", episodes=by_budget(budget, 2, 64, 320))
before = evaluate(Scout(reckless), scenarios, eyes)
worst = sorted(before, key=lambda episode: (episode.result != "crashed", len(episode.actions) < 8))[:3]
drives(worst)

# %% [markdown]
# This is what it believed just before the first of those ended. Blue dots are remembered obstacles. While it is
# following a person, each red dot is one guess at where they are. Did it not know, or did it not care? Change `step`
# to look earlier.

# %%
step = len(worst[0].actions) - 1
chart_view(worst[0], step, Scout(reckless))

# %% [markdown]
# ## What does "better" mean?
#
# You cannot take the gradient of "it crashed" with respect to a habit. But you can try other habits, and keep what
# works. That needs one number for a batch of drives. Arriving is what counts. The two small terms break ties: sooner
# is better, and a crash is worse than running out of time.

# %% tags=["exercise"]
from labkit.nav.tuning import fitness

# %%
fitness = check(fitness)

# %% [markdown]
# ## Evolution
#
# Each round makes candidates around the present habits $\theta$:
#
# $$\theta_k = \theta \odot \exp(\sigma \odot z_k), \qquad z_k \sim \mathcal{N}(0, I)$$
#
# $\odot$ multiplies element by element, and $\sigma$ holds a spread for each habit. Multiplying keeps every habit
# positive, and suits a cost of 20 as well as a length of 0.03. For every $z$ we also try $-z$, so that the candidates
# as a group lean no way at all.

# %% tags=["exercise"]
from labkit.nav.tuning import variations

# %%
variations = check(variations)

# %% [markdown]
# All candidates drive the same scenarios. The winner was partly lucky, so we do not jump to it: the new $\theta$ is
# the mean of the best few, in which luck tends to cancel. This is the **cross-entropy method**, with a fixed spread.

# %% tags=["exercise"]
from labkit.nav.tuning import towards_the_best

# %%
towards_the_best = check(towards_the_best)

# %% [markdown]
# The search runs in training rooms, on scans made from geometry and spoiled like the network's, which is some fifty
# times faster than pixels. Every round has new scenarios, so the curve is noisy, and nothing can be learned by heart.

# %%
count, candidates_each, drives_each = by_budget(budget, (1, 2, 2), (12, 12, 48), (40, 24, 160))
scout, means = Scout(reckless), []
curve = LiveCurve("Evolution", label="mean fitness", x_label="round")
settings = lesson.seed, candidates_each, drives_each
for number in rounds(scout, count, lesson.checkpoints, settings, means, report=curve):
    rng = seeded("capstone", lesson.seed, number)
    practice = training_scenarios(drives_each, rng, rooms=60, moving=True)
    candidates = variations(np.array(scout.habits), 1.5 * SPREADS, candidates_each, rng)
    tried = fan_out(partial(try_out, practice, number), list(candidates))
    scores = np.array([fitness(*each) for each in tried])
    scout.habits = Habits(*towards_the_best(candidates, scores, max(1, candidates_each // 4)))
    means.append(float(scores.mean()))

moved = sorted(zip(Habits._fields, reckless, scout.habits, strict=True), key=lambda row: -abs(np.log(row[2] / row[1])))
Markdown(results.markdown([{"habit": name, "was": old, "now": f"{new:.3g}"} for name, old, new in moved[:6]]))

# %% [markdown]
# ## Is it really better?
#
# Those are the six habits that moved most. Some moved because it helped, and some only drifted. The test is from
# pixels, in rooms that the search never saw.
#
# Two rates with overlapping intervals can still differ. Some scenarios are easy for everyone and some are hopeless,
# and that variety widens both intervals. On the **same** scenarios we can take the difference $d_i$ in each of the
# $n$, and it cancels:
#
# $$\text{gain} = \bar{d} \pm 1.96 \, \frac{\text{std}(d)}{\sqrt{n}}$$

# %% tags=["exercise"]
from labkit.nav.tuning import paired_gain

# %%
paired_gain = check(paired_gain)

# %%
runs = {"reckless": before, "yours": evaluate(scout, scenarios, eyes)}
arrived = {name: outcomes(episodes)[0] for name, episodes in runs.items()}
gain, half = paired_gain(arrived["yours"], arrived["reckless"])
print(f"Gain from pixels: {100 * gain:+.0f} points, give or take {100 * half:.0f}.")
bars(list(arrived), [each.sum() for each in arrived.values()], len(scenarios))

# %% [markdown]
# If the gain is smaller than its "give or take", these drives cannot tell it from luck, however well the curve rose.
# The search saw spoiled geometry, not pixels, so some of what it gained may not carry over: a small reality gap of your
# own. More scenarios would settle it.
#
# ## Experiment: which habits matter?
#
# Break one habit of yours at a time: forget people as soon as they leave the view, never doubt that they will walk on,
# or drive onto unseen floor without a thought. This runs on spoiled geometry again, so that there is time for many.
#
# **Predict first.** Which of the three costs most?

# %%
mine = benchmark("dev-moving", seed=lesson.seed, episodes=by_budget(budget, 2, 240, 640))
broken = {"forgetful": {"forget": 1.0}, "trusting": {"turn_back": 0.001}, "incurious": {"unseen": 0.001}}
whole = try_out(mine, lesson.seed, np.array(scout.habits))[0]
for name, change in broken.items():
    gain, half = paired_gain(try_out(mine, lesson.seed, np.array(scout.habits._replace(**change)))[0], whole)
    print(f"{name}: {100 * gain:+.1f} points, give or take {100 * half:.1f}")

# %% [markdown] tags=["question"]
# **Written answer.** What did you predict, and what did your seed give? Which of the three changes can you tell from
# luck, and how many scenarios would you need to halve the intervals?

# %% [markdown] tags=["answer"]
# Forgetting should cost most: the camera sees 70 degrees, so a person who is about to hit the robot's side is nearly
# always out of view. A change can be told from luck only if it is larger than its "give or take". For the others we
# have learned that any effect is small, not that there is none. The interval shrinks with the root of the number of
# scenarios, so halving it takes four times as many.

# %% [markdown]
# ## Hand it in
#
# This cell saves your policy. The instructor's `labkit rank` drives every file on the same secret scenarios, from
# pixels, and flags any that has the same numbers as another, or as a shipped one.

# %%
scout.save(path := lesson.folder / "nav.safetensors")
assert load_policy(path).state_dict()["values"].equal(scout.values)
print(f"Hand in {path.name} from the folder runs/11_capstone/{budget}.")

# %% [markdown]
# The shipped policy is the one to beat. Its habits are the defaults above: from longer searches, then rounded,
# and made a little more careful after development drives from pixels.

# %%
rows = [row for row in results.rows("nav") if row["rooms"] == "moving"]
Markdown(
    results.markdown([{key: row[key] for key in ("policy", "success (95% interval)", "collisions")} for row in rows])
)

# %% [markdown]
# Some things to try:
#
# - Search for longer, with more scenarios in each round, and narrow the spreads towards the end.
# - Look at failures with `chart_view`, and set a habit by hand.
# - Finish with a few rounds from pixels: `outcomes(evaluate(Scout(...), practice, eyes))` in place of `try_out`.
# - Train a network instead. Lesson 05's loop works here with `training_scenarios(..., moving=True)`, and `rank` takes
#   its file too. Only the file is handed in, so changes to labkit's code do not travel with it.
#
# The paper has no moving test, so there is no figure of its own to compare with. Our people are rigid figures that
# glide and never give way. Real ones swing their legs, and usually step aside.
#
# ## Questions
#
# <details><summary>1. Why do all the candidates of a round drive the same scenarios?</summary>
#
# For the same reason that `paired_gain` pairs: otherwise the winner would mostly be whoever drew the easiest rooms.
# </details>
#
# <details><summary>2. You try thirty ideas on the same 64 scenarios and keep the best. What will `rank` say?</summary>
#
# Less than you measured. The best of thirty was also among the luckiest on those 64, and the luck does not carry over.
# That is why the instructor's seed is secret.
# </details>
#
# <details><summary>3. Why not use evolution for the ConvLSTM of lesson 05 too?</summary>
#
# A round tells you about as many directions as it has candidates. That will do for 25 habits, and is hopeless for
# a hundred thousand weights. Dense rollouts give eight targets in every state, and a gradient for every weight.
# </details>

# %%
lesson.progress()
