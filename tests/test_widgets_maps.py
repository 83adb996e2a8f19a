"""`labkit maps`."""

import numpy as np
import pytest
from PIL import Image

from labkit.cli import main
from labkit.vision.pictures import motorcycle

BOX = ("--box", 110, 230, 310, 420)


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(motorcycle()[0]).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def maps(*words):
    return main(["maps", *map(str, words)])


def test_the_same_photo_and_box_give_the_same_picture_however_they_come(photo, tmp_path, capsys):
    turned, exif = tmp_path / "pièce à vivre.jpg", Image.Exif()
    exif[0x0112] = 6
    Image.open(photo).rotate(90, expand=True).convert("RGBA").save(turned, "WEBP", lossless=True, exif=exif.tobytes())
    assert maps(photo, *BOX, "--out", tmp_path / "a.png") == 0
    assert "Goal: box (110, 230, 310, 420). Action: " in capsys.readouterr().out
    assert maps(turned, "--box", 310, 420, 110, 230, "--out", tmp_path / "new/b.PNG") == 0
    assert np.array_equal(Image.open(tmp_path / "a.png"), Image.open(tmp_path / "new/b.PNG"))


def test_a_category_by_another_name(photo, tmp_path, capsys):
    assert maps(photo, "--category", "Sofa", "--camera", 45, 1.0, 15, "--out", tmp_path / "out.png") == 0
    assert "Goal: couch." in capsys.readouterr().out


@pytest.mark.parametrize("shape", [(1, 1), (900, 8), (8, 2500)])
def test_any_shape_of_photo(shape, tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)).save(tmp_path / "odd.png")
    assert maps(tmp_path / "odd.png", "--box", -5, -5, 1, 1, "--out", tmp_path / "out.png") == 0
    assert Image.open(tmp_path / "out.png").height < 1000


@pytest.mark.parametrize(
    ("content", "goal", "out", "reason"),
    [
        (slice(9000), BOX, "out.png", "truncated"),
        (slice(50, 99), BOX, "out.png", "not an image"),
        (slice(None), ("--box", 9, 9, 9, 50), "out.png", "empty"),
        (slice(None), ("--box", 800, 0, 900, 50), "out.png", "outside the 741x500"),
        (slice(None), ("--box", "nan", 0, 9, 9), "out.png", "finite"),
        (slice(None), ("--category", "chiar"), "out.png", "nearest are: chair"),
        (slice(None), BOX, "out.txt", "ends in"),
        (slice(None), BOX, "photo.png", "overwrite the photo"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(content, goal, out, reason, photo, tmp_path, capsys):
    photo.write_bytes(data := photo.read_bytes()[content])
    assert maps(photo, *goal, "--out", tmp_path / out) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert reason in line
    assert list(tmp_path.iterdir()) == [photo] and photo.read_bytes() == data
