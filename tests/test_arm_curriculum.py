"""Training end to end: what it is shown, the lens that it sees through, and the `paper` network that comes of it."""

import numpy as np
import pytest
import torch
from scipy.ndimage import uniform_filter
from torch import nn

from labkit import ArmController
from labkit.arm import batches
from labkit.arm.controller import shipped_weights
from labkit.arm.curriculum import Curriculum, grown
from labkit.arm.demonstrations import collect, load_demonstrations
from labkit.arm.episodes import score
from labkit.arm.expert import expert
from labkit.arm.layout import WORKCELL
from labkit.arm.lens import through_a_lens
from labkit.arm.network import VELOCITY_UNIT_RAD_S, PaperNet, Settings, load_network
from labkit.arm.training import offset_loss
from labkit.arm.trials import run_trial
from labkit.arm.workcell import GRIPPER_ACTIONS

STILLS, CLIPS = 91, 92  # steps of a course of 100


@pytest.fixture(scope="module")
def course():
    return Curriculum(load_demonstrations(), steps=100)


@pytest.fixture
def photographed(monkeypatch):
    """The states that get drawn, each under the number that fills its picture."""
    states = []

    def photograph(state, look, rng, size_px):
        states.append(state)
        return np.full((size_px, size_px, 3), next(n for n, each in enumerate(states) if each is state))

    monkeypatch.setattr(batches, "photograph", photograph)
    return states


@pytest.mark.parametrize(("step", "shape"), [(0, (8, 1)), (4, (8, 1)), (STILLS, (8, 1)), (CLIPS, (2, 4))])
def test_every_step_draws_as_many_frames_and_depends_on_its_number_alone(course, step, shape):
    first, again = (course.flat_clips(step, 2, 16) for _ in range(2))
    assert first[0].shape[:2] == shape and all(x.shape[:2] == (shape[0], 4) for x in first[1:])
    assert all(map(torch.equal, first, again))


@pytest.mark.parametrize("step", [STILLS, CLIPS])
def test_labels_are_the_experts_for_what_is_drawn_even_where_a_goal_was_moved(course, photographed, step):
    prompt = Curriculum(course.demonstrations, table=WORKCELL.without("delay"), steps=100)
    before = {name: column.copy() for name, column in course.demonstrations.columns.items()}
    images, _, labels = prompt.clips(step, 256, 1)
    states = [photographed[number] for number in images[:, -1, 0, 0, 0]]
    commands = [expert(state) for state in states]
    velocities = np.array([command.velocities for command in commands]) / VELOCITY_UNIT_RAD_S
    agree = np.isclose(velocities, labels.velocities[:, -1], atol=0.05).all(axis=1)
    agree &= np.array([GRIPPER_ACTIONS.index(command.gripper) for command in commands]) == labels.gripper[:, -1].numpy()
    assert agree.mean() > 0.97  # stored states are rounded, and a few lie on the border between two stages
    for name in ("cube_m", "basket_m"):
        moved = [getattr(state, name)[0] != np.float16(getattr(state, name)[0]) for state in states]
        assert 0.04 < np.mean(moved) < 0.4, name
    np.testing.assert_equal(course.demonstrations.columns, before)


def test_a_goal_that_an_ablation_holds_in_place_is_not_moved(course, photographed):
    Curriculum(course.demonstrations, table=WORKCELL.without("cube", "basket"), steps=100).clips(STILLS, 32, 1)
    places_m = np.array([(state.cube_m, state.basket_m) for state in photographed])
    np.testing.assert_array_equal(places_m, places_m.astype(np.float16))  # as they are stored


def test_no_still_shows_fingers_on_their_way(course, photographed):
    images, _, labels = course.clips(STILLS, 64, 1)
    closing = images[labels.gripper[:, 0] == GRIPPER_ACTIONS.index("close"), 0, 0, 0, 0]
    assert len(closing) and all(photographed[number].finger_rad < 0.3 for number in closing)


def test_looks_grow_into_the_whole_table_and_no_further():
    assert grown(WORKCELL, 0).ranges["clutter.count"].high == 0 and grown(WORKCELL, 1) == WORKCELL
    assert grown(WORKCELL.without("clutter"), 0.5).ranges["clutter.count"].high == 0


def test_one_demonstration_is_enough_to_draw_from():
    assert Curriculum(collect(1), steps=100).clips(CLIPS, 2, 8)[0].shape == (2, 4, 8, 8, 3)


def test_a_still_is_its_frame_repeated():
    torch.manual_seed(0)
    network, joints_rad = PaperNet(Settings("paper")).eval(), torch.randn(1, 4, 6)
    image = torch.randint(256, (1, 1, 256, 256, 3), dtype=torch.uint8)
    torch.testing.assert_close(network(image, joints_rad), network(image.repeat(1, 4, 1, 1, 1), joints_rad))


def test_the_offset_loss_counts_only_a_near_cubes_place_beside_the_tip():
    near, far = torch.tensor([[[0.3, 0, 0, 0, 0, 0]]]), torch.tensor([[[2.0, 0, 0, 0, 0, 0]]])
    both_off = torch.cat([torch.zeros(1, 1, 9), near + 0.5], dim=-1)
    assert offset_loss(both_off, near) == pytest.approx(0, abs=1e-6) and offset_loss(both_off, far) == 0
    assert offset_loss(torch.zeros(1, 1, 15), near) == pytest.approx(0.1)


def test_the_lens_blurs_as_scipy_does_up_to_the_edges():
    frame = np.random.default_rng(0).integers(256, size=(9, 14, 3), dtype=np.uint8)
    blurred = through_a_lens(frame, WORKCELL.without("lens").with_range("lens.blur", 1, 1), np.random.default_rng(0))
    np.testing.assert_allclose(blurred, uniform_filter(frame.astype(float), (3, 3, 1), mode="nearest"), atol=0.51)


def test_the_shipped_paper_network_is_the_papers_and_does_the_task():
    network, training = load_network(shipped_weights("paper"))
    layers = [(layer.kernel_size[0], layer.stride[0]) for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    assert layers == [(3, 2)] * 7 + [(2, 2)] and training["frames"] == 1_000_000
    arm = ArmController(network)
    assert sum(score(run_trial(arm, number, textures="dev").episode)["full"] for number in range(8)) >= 6
