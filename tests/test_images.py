import io
import struct
import subprocess
import sys
import zlib
from functools import partial

import numpy as np
import pytest
import tifffile
from conftest import ROOT
from PIL import Image, ImageCms, ImageOps

from gridbox.model.media import resizing
from gridbox.model.media.images import load_image, load_reduced, read_header


def distance(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


@pytest.fixture(scope="module")
def photo(cat):
    return Image.open(cat).resize((90, 60))


@pytest.mark.parametrize("suffix", ["jpg", "PNG", "webp", "tif", "bmp", "avif"])
def test_formats(photo, tmp_path, suffix):
    photo.save(tmp_path / f"a.{suffix}")
    assert distance(load_image(tmp_path / f"a.{suffix}"), photo) < 6


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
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


@pytest.mark.parametrize("orientation", range(1, 9))
def test_heic(photo, orientation):
    """The fixtures hold `photo`, with each EXIF orientation."""
    path, tagged = ROOT / f"tests/fixtures/heic/orientation-{orientation}.heic", photo.copy()
    tagged.getexif()[274] = orientation
    upright = ImageOps.exif_transpose(tagged)
    assert read_header(path)[:2] == upright.size
    assert distance(load_image(path), upright) < 6


def test_a_cut_off_heic_is_named(tmp_path):
    (tmp_path / "cut.heic").write_bytes((ROOT / "tests/fixtures/heic/orientation-1.heic").read_bytes()[:-300])
    with pytest.raises(ValueError, match=r"cut\.heic"):
        load_image(tmp_path / "cut.heic")


def test_a_jpeg_needs_neither_torch_nor_the_heif_decoder(cat):
    script = (
        "import sys; from gridbox.model.media.images import load_image; load_image(sys.argv[1]);"
        "assert not {'torch', 'pi_heif', 'av'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, cat], check=True)


def deepened(image, white):
    """Return (H, W, C) 16-bit samples up to `white`, with noise in the low bits, as a sensor gives."""
    values = np.atleast_3d(np.asarray(image, float))
    values = (values + np.random.default_rng(0).uniform(-0.4, 0.4, values.shape)).clip(0, 255)
    return (values / 255 * white).round().astype(np.uint16)


def write_png(path, samples, **chunks):
    height, width, channels = samples.shape
    colour_type = {1: 0, 2: 4, 3: 2, 4: 6}[channels]
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    header = struct.pack(">IIBBBBB", width, height, 16, colour_type, 0, 0, 0)
    content = b"\x89PNG\r\n\x1a\n"
    for kind, data in {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}.items():
        body = kind.encode() + data
        content += struct.pack(">I", len(data)) + body + struct.pack(">I", zlib.crc32(body))
    path.write_bytes(content)
    return path


def write_tiff(path, samples, **options):
    tifffile.imwrite(path, samples.squeeze(), photometric="rgb" if samples.shape[2] > 1 else None, **options)
    return path


def write_planes(path, samples, **options):
    planarconfig = "separate" if samples.shape[2] > 1 else None
    photometric = "rgb" if planarconfig else None
    planes = samples.transpose(2, 0, 1).squeeze()
    tifffile.imwrite(path, planes, photometric=photometric, planarconfig=planarconfig, **options)
    return path


DEEP_FORMS = {
    "array": lambda path, samples: samples,
    "png": write_png,
    "opened png": lambda path, samples: Image.open(io.BytesIO(write_png(path, samples).read_bytes())),
    "tiff": write_tiff,
    "big-endian tiff": partial(write_tiff, byteorder=">", rowsperstrip=7),
    "tiled tiff": partial(write_tiff, tile=(32, 32)),
    "compressed tiff": partial(write_tiff, compression="zlib", predictor=True),
    "compressed big-endian tiff": partial(write_tiff, compression="zlib", byteorder=">"),
    "planar tiff": write_planes,
    "compressed planar tiff": partial(write_planes, compression="zlib", predictor=True, rowsperstrip=7),
    "tiled planar tiff": partial(write_planes, compression="zlib", tile=(32, 32), byteorder=">"),
}


@pytest.mark.parametrize("form", DEEP_FORMS)
@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("hot_pixels", [0, 5])
def test_deep_samples(photo, tmp_path, form, mode, bits, hot_pixels):
    samples = deepened(photo.convert(mode), 2**bits - 1)
    samples[0, :hot_pixels] = 65535
    source = DEEP_FORMS[form](tmp_path / "a", samples)
    for _ in range(2):
        assert distance(load_image(source), photo.convert(mode).convert("RGB")) < 0.3


@pytest.mark.parametrize("mode", ["LA", "RGBA"])
@pytest.mark.parametrize("opaque", [4095, 65535])
def test_deep_samples_with_alpha(photo, tmp_path, mode, opaque):
    samples = deepened(photo.convert(mode), 4095)
    samples[..., -1] = opaque
    samples[:10, :, -1] = 0
    wanted = np.array(photo.convert(mode).convert("RGB"))
    wanted[:10] = 255
    assert distance(load_image(write_png(tmp_path / "a.png", samples)), wanted) < 0.3


def test_a_deep_transparent_colour_is_white(photo, tmp_path):
    samples = deepened(photo, 4095)
    samples[0, 0] = 1, 2, 3
    image = load_image(write_png(tmp_path / "a.png", samples, tRNS=struct.pack(">3H", 1, 2, 3)))
    assert image.getpixel((0, 0)) == (255, 255, 255)
    assert distance(image, photo) < 0.3


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_a_deep_photo_is_turned_upright(photo, tmp_path, mode):
    samples, exif = deepened(photo.convert(mode), 4095), Image.Exif()
    exif[274] = 6
    png = write_png(tmp_path / "a.png", samples, eXIf=exif.tobytes()[6:])
    tiff = write_tiff(tmp_path / "a.tif", samples, extratags=[(274, "H", 1, 6)])
    planar = write_planes(tmp_path / "b.tif", samples, extratags=[(274, "H", 1, 6)])
    for path in (png, tiff, planar):
        image, header = load_reduced(path)
        assert header == read_header(path) == (60, 90, 6)
        assert distance(image, photo.convert(mode).convert("RGB").rotate(-90, expand=True)) < 0.3


@pytest.mark.parametrize("form", [form for form in DEEP_FORMS if form not in ("array", "opened png")])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_cut_off_deep_file_is_named(photo, tmp_path, form):
    path = DEEP_FORMS[form](tmp_path / "cut", deepened(photo, 4095))
    content = path.read_bytes()
    for keep in (40, 200, len(content) // 2):
        path.write_bytes(content[:keep])
        with pytest.raises(ValueError, match="cut: "):
            load_image(path)


def test_a_dark_photo_stays_dark(photo, tmp_path):
    dark = np.asarray(photo) / 20
    lamp = deepened(dark, 65535)
    lamp[:5, :5] = 65535
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    sources = [
        write_png(tmp_path / "16 bits", deepened(dark, 65535), sBIT=bytes([16] * 3)),
        write_png(tmp_path / "12 bits, scaled", deepened(dark, 4095) << 4, sBIT=bytes([12] * 3)),
        write_png(tmp_path / "12 bits, not scaled", deepened(dark, 4095), sBIT=bytes([12] * 3)),
        write_png(tmp_path / "sRGB", deepened(dark, 65535), sRGB=b"\0"),
        write_png(tmp_path / "8 bits, scaled", dark.round().astype(np.uint16) * 257),
        write_png(tmp_path / "lamp", lamp),
        write_tiff(tmp_path / "profile", deepened(dark, 65535), iccprofile=profile),
        write_tiff(tmp_path / "to 65535", deepened(dark, 65535), extratags=[(281, "H", 3, [65535] * 3)]),
        write_tiff(tmp_path / "to 4095", deepened(dark, 4095), extratags=[(281, "H", 1, 4095)]),
    ]
    assert [path.name for path in sources if distance(load_image(path), dark) > 2] == []


@pytest.mark.parametrize("white", [1, 255])
@pytest.mark.parametrize("outlier", [0, 1e6, np.nan, np.inf])
def test_float_arrays(photo, white, outlier):
    samples = np.asarray(photo) / 255 * white
    samples[0, 0] = outlier
    assert distance(np.asarray(load_image(samples))[1:], np.asarray(photo)[1:]) == 0


JPEG_KINDS = [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"quality": 100, "subsampling": 0}]


def encoded(image, **options):
    file = io.BytesIO()
    image.save(file, "JPEG", **options)
    return file.getvalue()


@pytest.mark.parametrize("options", JPEG_KINDS)
@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("lost", [1, 2])
def test_a_jpeg_without_its_end_marker_loads(photo, tmp_path, options, mode, lost):
    content = encoded(photo.convert(mode), **options)
    (tmp_path / "whole.jpg").write_bytes(content)
    (tmp_path / "a.jpg").write_bytes(content[:-lost])
    for side in (None, 15):
        assert load_reduced(tmp_path / "a.jpg", side) == load_reduced(tmp_path / "whole.jpg", side)
    assert load_image(Image.open(io.BytesIO(content[:-lost]))) == load_image(tmp_path / "whole.jpg")


@pytest.mark.parametrize("options", JPEG_KINDS)
def test_a_jpeg_that_lost_pixels_is_refused_wherever_it_ends(photo, tmp_path, options):
    content = encoded(photo.resize((40, 33)), **options)
    for keep in range(len(content) - 2):
        (tmp_path / "cut.jpg").write_bytes(content[:keep])
        with pytest.raises(ValueError, match=r"cut\.jpg"):
            load_image(tmp_path / "cut.jpg")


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
@pytest.mark.parametrize("simd", [resizing.simd, None])
def test_resizing_is_within_a_step_of_pillow(size, simd, monkeypatch):
    monkeypatch.setattr(resizing, "simd", simd)
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), dtype=np.uint8))
    wanted = np.asarray(image.resize((288, 288), Image.Resampling.BILINEAR), dtype=int)
    assert np.abs(resizing.resized(image, 288, 288) - wanted).max() <= 1
