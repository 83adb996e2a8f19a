from dataclasses import replace

import numpy as np
import pytest

from labkit import Camera, LabError
from labkit.bench.render import room_shots
from labkit.core.parallel import seeded
from labkit.world import shapes, textures
from labkit.world.camera import look_at, project, true_flow, unproject
from labkit.world.furniture import MAKERS
from labkit.world.looks import dress, random_camera
from labkit.world.randomization import ROOMS
from labkit.world.render import render, render_many
from labkit.world.rooms import make_room, overlaps
from labkit.world.scene import Light, Material, Part, Scene, assemble

FROM_ABOVE = look_at((0, -0.001, 4), (0, 0, 0), 60)


def block_over_floor(**changes):
    model = assemble([Part(shapes.quad(8, 8), 0, 0), Part(shapes.box((0.5, 0.5, 0.1)).placed((0, 0, 1), 0.4), 1, 1)])
    return replace(Scene(model, [Material((1, 1, 1)), Material((1, 0, 0))], Light((2, 0, 3))), **changes)


def colour_at(scene, point):
    u, v = project(point, FROM_ABOVE, (96, 96)).astype(int)
    return render(scene, FROM_ABOVE, (96, 96)).rgb[v, u].astype(int)


@pytest.mark.parametrize("number, size", [(0, (128, 96)), (1, (60, 100)), (2, (65, 65))])
def test_depth_and_ids_agree_with_pybullets_camera(number, size):
    rng, room = seeded(number), make_room("dev", number)
    view = random_camera(rng).at(room.size_m[0] / 2, room.size_m[1] / 2, rng.uniform(0, 6), roll_deg=10)
    ours, theirs = (render(dress(room, seeded(0)), view, size, renderer) for renderer in ("fast", "pybullet"))
    assert len(np.unique(ours.ids)) > 2 and theirs.rgb.shape == ours.rgb.shape == (size[1], size[0], 3)
    assert (ours.ids == theirs.ids).mean() > 0.998
    assert np.percentile(np.abs(ours.depth - theirs.depth), 99) < 1e-3


def test_a_closed_room_shows_no_cracks():
    for number in range(12):
        room = make_room("dev", number)
        view = Camera(90, 0.3, 0).at(room.size_m[0] / 2, room.size_m[1] / 2, number * np.pi / 4)
        scene = dress(room, seeded(0))
        frame, other = (render(replace(scene, background=(k, k, k)), view, (64, 48)) for k in (0, 1))
        assert (frame.ids >= 0).all() and (frame.rgb == other.rgb).all()


@pytest.mark.parametrize("size", [(4096, 120), (3, 500), (17, 1), (1, 1)])
def test_frames_of_extreme_shapes_show_no_cracks(size):
    room = make_room("dev", 0)
    view = Camera(90, 0.3, 0).at(room.size_m[0] / 2, room.size_m[1] / 2, 0.7, roll_deg=20)
    scene = dress(room, seeded(0))
    frame, other = (render(replace(scene, background=(k, k, k)), view, size) for k in (0, 1))
    assert (frame.ids >= 0).all() and (frame.rgb == other.rgb).all()


def test_a_view_of_nothing_is_all_background():
    frame = render(block_over_floor(background=(1, 0, 0)), look_at((0, 0, 4), (0, 1, 9), 60), (20, 10))
    assert (frame.rgb == (255, 0, 0)).all() and (frame.ids == -1).all()


@pytest.mark.parametrize("number", [np.nan, np.inf, 1e200])
def test_a_body_with_a_wild_pose_leaves_the_others_in_place(number):
    poses = np.tile(np.eye(4), (2, 1, 1))
    poses[1, 0, 0] = number
    assert (render(block_over_floor(poses=poses), FROM_ABOVE, (64, 64)).ids[:8] == 0).all()


def test_a_shadow_falls_away_from_the_lamp():
    scene = block_over_floor()
    unshadowed = replace(scene, light=replace(scene.light, shadows=False))
    assert colour_at(scene, (-1, 0, 0))[0] < colour_at(unshadowed, (-1, 0, 0))[0] - 50
    assert (colour_at(scene, (1, 0, 0)) == colour_at(unshadowed, (1, 0, 0))).all()


def test_anti_aliasing_comes_closer_to_a_finer_picture():
    scene = block_over_floor()
    fine = render(scene, FROM_ABOVE, (384, 384), antialias=False).rgb.reshape(48, 8, 48, 8, 3).mean(axis=(1, 3))
    smooth, jagged = (render(scene, FROM_ABOVE, (48, 48), antialias=on) for on in (True, False))
    assert ((smooth.rgb - fine) ** 2).mean() < 0.6 * ((jagged.rgb - fine) ** 2).mean()
    assert (smooth.ids == jagged.ids).all()


def test_a_texture_lies_on_its_body_and_moves_with_it():
    halves = np.tile(np.arange(textures.TEXTURE_PX) >= textures.TEXTURE_PX // 2, (textures.TEXTURE_PX, 1))
    materials = [Material((1, 0, 0), (0, 0, 1), texture=0, tile_m=2), Material((0, 1, 0))]
    scene = block_over_floor(materials=materials, textures=textures.pack([halves]))
    assert colour_at(scene, (0.5, 1, 0)).argmax() == 0 and colour_at(scene, (1.5, 1, 0)).argmax() == 2
    poses = np.tile(np.eye(4), (2, 1, 1))
    poses[0, 0, 3] = 1
    assert colour_at(replace(scene, poses=poses), (1.5, 1, 0)).argmax() == 0


def test_projection_unprojection_and_flow_agree():
    scene, camera, size = block_over_floor(), Camera(60, 1.5, 50), (40, 30)
    before, now = camera.at(-1, 0, 0), camera.at(-0.9, 0, 0.2)
    depth = render(scene, now, size).depth
    points, centres = unproject(depth, now), np.dstack(np.meshgrid(range(40), range(30))) + 0.5
    assert np.allclose(project(points, now, size), centres) and abs(points[-1, :, 2]).max() < 1e-4
    flow = np.moveaxis(true_flow(depth, now, before), 0, -1)
    seen = flow.any(axis=-1)
    assert np.allclose(flow[seen], ((centres - project(points, before, size)) / size)[seen], atol=1e-5)
    assert flow[15, 20, 0] > 0 and not seen[:, 0].any(), "a left turn moves things right, and shows something new"


def test_many_frames_equal_single_ones():
    scenes, views = zip(*room_shots(3), strict=True)
    for frame, scene, view in zip(render_many(scenes, views), scenes, views, strict=True):
        assert (frame.rgb == render(scene, view).rgb).all()


@pytest.mark.parametrize(
    "attempt, reason",
    [
        (lambda: block_over_floor(materials=[Material((1, 1, 1))]), "material"),
        (lambda: block_over_floor(materials=[Material((1, 1, 1), texture=10**6)] * 2), "texture"),
        (lambda: block_over_floor(poses=np.eye(4)[None]), "no pose"),
        (lambda: block_over_floor(textures=np.zeros((1, 8, 8))), "textures.pack"),
        (lambda: render(block_over_floor(), FROM_ABOVE, (10**5, 10**5)), "4096"),
        (lambda: render(block_over_floor(), FROM_ABOVE, renderer="opengl"), "fast, pybullet"),
        (lambda: Camera(hfov_deg=1.2), "hfov_deg"),
        (lambda: Camera(height_m=float("nan")), "height_m"),
        (lambda: ROOMS.without("lights"), "light.x"),
    ],
)
def test_bad_input_is_refused(attempt, reason):
    with pytest.raises(LabError, match=reason):
        attempt()


def test_splits_share_no_texture_and_no_room():
    images = [image.tobytes() for split in textures.SPLITS for image in textures.bank(split)]
    assert len(set(images)) == 3 * textures.BANK_SIZE
    photos = [name for names in textures.PHOTOS.values() for name in names]
    assert len(set(photos)) == len(photos)
    assert len({make_room(split, n).size_m for split in textures.SPLITS for n in range(10)}) == 30


def test_perlin_noise_is_smooth_and_tiles():
    noise = textures.perlin(textures.random_gradients(seeded(0), 4), 64)
    assert np.allclose(noise[::16, ::16], 0) and 0.1 < noise.std() < 0.5
    assert max(abs(noise - np.roll(noise, 1, axis)).max() for axis in (0, 1)) < 0.12


def test_rooms_hold_every_kind_of_furniture_apart_and_inside():
    rooms = [make_room("dev", n) for n in range(25)]
    assert {item.category for room in rooms for item in room.items} == set(MAKERS)
    for room in rooms:
        lows, highs = np.array([(item.low[:2], item.high[:2]) for item in room.items]).transpose(1, 0, 2)
        assert (lows > 0).all() and (highs < room.size_m).all()
        assert not any(overlaps(lows[n], highs[n], lows[:n], highs[:n], 0.1) for n in range(len(lows)))


def test_every_group_of_the_table_changes_the_picture_and_nothing_else_does():
    room = make_room("dev", 0)

    def picture(table, seed):
        rng = seeded(seed)
        return render(dress(room, rng, table), random_camera(rng, table).at(1, 1, 0.7), (48, 36)).rgb

    fixed = ROOMS.without(*ROOMS.groups)
    assert (picture(fixed, 1) == picture(fixed, 2)).all()
    for group in ROOMS.groups:
        assert (picture(ROOMS.without(group), 1) != picture(ROOMS, 1)).any(), group
