import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from gridbox.model.inference.transform import stretch
from gridbox.model.media.images import load_image, load_reduced, read_header


def distance(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


@pytest.fixture(scope="module")
def photo(cat):
    pillow_heif.register_heif_opener()
    return Image.open(cat).resize((90, 60))


@pytest.mark.parametrize("suffix", ["jpg", "PNG", "webp", "tif", "bmp", "heic"])
def test_formats(photo, tmp_path, suffix):
    photo.save(tmp_path / f"a.{suffix}")
    assert distance(load_image(tmp_path / f"a.{suffix}"), photo) < 6


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(photo, tmp_path, suffix, orientation):
    tagged, path = photo.copy(), tmp_path / f"a.{suffix}"
    tagged.getexif()[274] = orientation
    tagged.save(path, exif=tagged.getexif().tobytes(), quality=95) if suffix != "tif" else tagged.save(
        path, exif=tagged.getexif()
    )
    upright = ImageOps.exif_transpose(tagged)
    for source in (path, Image.open(path)):
        assert read_header(source)[:2] == upright.size
        assert distance(load_image(source), upright) < 6
        assert not load_image(source).getexif()


@pytest.mark.parametrize(
    ("mode", "suffix"), [("L", "png"), ("P", "png"), ("LA", "png"), ("RGBA", "png"), ("CMYK", "jpg")]
)
def test_modes(photo, tmp_path, mode, suffix):
    photo.convert(mode).save(tmp_path / f"a.{suffix}")
    assert distance(load_image(tmp_path / f"a.{suffix}"), photo.convert(mode).convert("RGB")) < 6


def test_transparent_pixels_are_white():
    assert load_image(Image.new("RGBA", (4, 4), (9, 9, 9, 0))).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("bits", [12, 16])
def test_deep_greyscale(photo, tmp_path, suffix, bits):
    grey = photo.convert("L")
    Image.fromarray((np.asarray(grey) / 255 * (2**bits - 1)).astype(np.uint16)).save(tmp_path / f"a.{suffix}")
    assert distance(load_image(tmp_path / f"a.{suffix}"), grey.convert("RGB")) < 1


def test_float_arrays(photo):
    assert distance(load_image(np.asarray(photo) / 255), photo) == 0


def test_all_forms_of_a_large_photo_shrink_alike(cat, tmp_path):
    Image.open(cat).resize((3001, 2003)).save(tmp_path / "a.jpg")
    sources = (tmp_path / "a.jpg", Image.open(tmp_path / "a.jpg"), np.asarray(Image.open(tmp_path / "a.jpg")))
    (first, header), *others = (load_reduced(source, 320) for source in sources)
    assert (first.size, header[:2]) == ((751, 501), (3001, 2003))
    assert all(distance(first, image) < 1.5 and other == header for image, other in others)
    assert sources[1].size == (3001, 2003)


@pytest.mark.parametrize("keep", [0, 10, 700, 9000])
def test_a_cut_off_file_is_named(cat, tmp_path, keep):
    (tmp_path / "cut.jpg").write_bytes(cat.read_bytes()[:keep])
    with pytest.raises(ValueError, match=r"cut\.jpg"):
        load_image(tmp_path / "cut.jpg")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_000, 100_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    Image.new("L", (1, 1)).save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(ValueError, match=r"a\.png.*limit"):
        load_image(tmp_path / "a.png")


def test_a_channels_first_array_is_refused():
    with pytest.raises(ValueError, match=r"\(3, 50, 60\)"):
        load_image(np.zeros((3, 50, 60), np.uint8))


@pytest.mark.parametrize("size", [(1, 1), (7, 500), (288, 288), (500, 375), (1300, 40)])
def test_resizing_is_within_a_step_of_pillow(size):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), dtype=np.uint8))
    wanted = np.asarray(image.resize((288, 288), Image.Resampling.BILINEAR), dtype=int)
    assert np.abs(stretch(image, 288) - wanted).max() <= 1
