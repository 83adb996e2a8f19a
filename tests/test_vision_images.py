"""Photos as people have them give the same picture, or a one-line reason."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

from labkit import LabError, load_image
from labkit.core.images import check_box, check_image

Y, X = np.mgrid[:48, :64]
PICTURE = np.dstack([4 * X, 5 * Y, 200 - X - Y]).astype(np.uint8)
GREY = PICTURE[..., 0]


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def assert_same(found, expected=PICTURE):
    assert found.dtype == np.uint8 and found.shape == expected.shape
    assert np.abs(found.astype(int) - expected).mean() < 4


@pytest.mark.parametrize(
    ("mode", "format"),
    [("RGB", "JPEG"), ("RGB", "HEIF"), ("RGB", "WEBP"), ("RGBA", "PNG"), ("CMYK", "JPEG"), ("CMYK", "TIFF")],
)
def test_formats_and_modes(mode, format):
    assert_same(load_image(saved(Image.fromarray(PICTURE).convert(mode), format)))


def test_palette_grey_and_sixteen_bits():
    assert_same(load_image(saved(Image.fromarray(PICTURE).quantize(256), "PNG")))
    for image, format in [
        (Image.fromarray(GREY), "PNG"),
        (Image.fromarray(GREY).convert("LA"), "PNG"),
        (Image.fromarray(GREY.astype(np.uint16) * 257), "PNG"),
        (Image.fromarray((GREY.astype(np.uint16) * 257).astype(">u2")), "TIFF"),
        (Image.fromarray(GREY / np.float32(255)), "TIFF"),
    ]:
        assert np.array_equal(load_image(saved(image, format)), np.dstack([GREY] * 3))


@pytest.mark.parametrize("format", ["JPEG", "HEIF", "WEBP", "PNG", "TIFF"])
@pytest.mark.parametrize(("orientation", "stored"), [(6, np.rot90(PICTURE)), (3, PICTURE[::-1, ::-1])])
def test_exif_rotation_is_applied_once(format, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert_same(load_image(saved(Image.fromarray(stored), format, exif=exif.tobytes())))


def test_transparent_parts_are_white_whatever_lies_under_them():
    found = load_image(saved(Image.fromarray(np.dstack([PICTURE, np.uint8(255 * (X < 32))])), "PNG"))
    assert np.array_equal(found[:, :32], PICTURE[:, :32]) and (found[:, 32:] == 255).all()


def test_colour_profiles_good_or_broken():
    for profile in (ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), b"not a profile"):
        assert_same(load_image(saved(Image.fromarray(PICTURE), "PNG", icc_profile=profile)))


def test_paths_bytes_and_files_agree_whatever_the_name(tmp_path):
    data = saved(Image.fromarray(PICTURE), "PNG")
    path = tmp_path / "salle à manger 部屋.jpg"
    path.write_bytes(data)
    for source in (path, str(path), data, memoryview(data), io.BytesIO(data)):
        assert np.array_equal(load_image(source), PICTURE)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "HEIF", "TIFF", "BMP", "GIF"])
@pytest.mark.parametrize("kept", [0.05, 0.5, 0.9])
def test_a_truncated_file_is_refused_in_one_line(format, kept):
    noise = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
    data = saved(Image.fromarray(noise), format)
    with pytest.raises(LabError, match="damaged") as caught:
        load_image(data[: int(kept * len(data))])
    assert "\n" not in str(caught.value)


def test_other_things_are_refused(tmp_path):
    for source, words in [(b"", "not an image"), (b"hello", "not an image"), (tmp_path / "no.jpg", "cannot be opened")]:
        with pytest.raises(LabError, match=words):
            load_image(source)
    for array in (PICTURE / 255, GREY, PICTURE[:0], "room.jpg"):
        with pytest.raises(LabError, match="Expected"):
            check_image(array)


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    data = bytearray(saved(Image.fromarray(GREY), "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(LabError, match="150 megapixels"):
        load_image(data)


def test_boxes_are_ordered_and_trimmed():
    assert check_box((30, 40, 10, 20), 64, 48) == check_box(np.array([10, 40, 30, 20]), 64, 48) == (10, 20, 30, 40)
    assert check_box((-5, 0.5, 99, 10.2), 64, 48) == (0, 0, 64, 11)


@pytest.mark.parametrize(
    ("box", "words"),
    [((5, 5, 5, 9), "empty"), ((64, 0, 70, 9), "outside"), ((0, 0, np.nan, 9), "finite"), ((1, 2, 3), "four numbers")],
)
def test_bad_boxes_say_why(box, words):
    with pytest.raises(LabError, match=words):
        check_box(box, 64, 48)
