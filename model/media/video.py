"""Reading and writing video with PyAV, which the `video` extra installs."""

import errno
import math
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL import Image

from .images import MAX_PIXELS

if TYPE_CHECKING:
    from .timeline import Decoded, Timeline

OnDamage = Callable[[str], object]

SUFFIXES = frozenset(f".{name}" for name in "mp4 m4v mov avi mkv webm mpg mpeg mts wmv 3gp".split())
NO_PROTOCOLS = {"protocol_whitelist": "none"}  # so that a playlist under a video's name fetches nothing
MARK = "Drawn by Gridbox"
TIME_BASE = Fraction(1, 90_000)
# No B-frames: with them, an MP4 whose frame rate varies states too short a duration.
X264_OPTIONS = {"preset": "veryfast", "bf": "0"}
RGB_MATRIX, UNSPECIFIED, BT601_MATRIX = 0, 2, 6  # FFmpeg's codes, which are those of ITU-T H.273
LIMITED_RANGE = 1


class ColorTags(NamedTuple):
    """How a player turns a video's samples into light, under FFmpeg's names."""

    colorspace: int = BT601_MATRIX
    color_range: int = LIMITED_RANGE
    color_primaries: int = UNSPECIFIED
    color_trc: int = UNSPECIFIED


class Frame(NamedTuple):
    image: Image.Image  # RGB, in the video's own primaries and transfer curve
    time: float  # seconds since the picture's start
    number: int = 0  # frames that were lost count too
    duration: float = 0.04  # seconds, at the video's usual rate
    color: ColorTags = ColorTags()


def read_frames(path: Path, on_damage: OnDamage | None = None) -> Iterator[Frame]:
    """Yield every frame that can be decoded, as a player shows it: upright, with square pixels.

    If any were lost, `on_damage` gets a sentence that says so after the last frame. Without it, that
    sentence is raised as a ValueError.
    """
    av = pyav()
    from .timeline import Timeline

    with open(path, "rb") as file:
        try:
            with av.open(file, "r", options=dict(NO_PROTOCOLS)) as container:
                if not container.streams.video:
                    raise ValueError(f"{path}: this file has no picture")
                timeline = Timeline(container, container.demux())
                yield from as_shown(timeline, timeline)
                losses = timeline.losses()
        except (av.FFmpegError, OSError) as error:
            raise ValueError(f"{path}: cannot read this video: {error.strerror}") from error
    report_losses(str(path), losses, on_damage)


def as_shown(timeline: "Timeline", pictures: Iterable["Decoded"]) -> Iterator[Frame]:
    """Turn some or all of a timeline's pictures into frames."""
    display, converter = None, pyav().video.reformatter.VideoReformatter()  # a new one takes a millisecond
    for picture, number, time in pictures:
        display = display or _Display.of(timeline.stream, picture)
        image = Image.fromarray(converter.reformat(picture, format="rgb24").to_ndarray())
        yield Frame(display.show(image), time, number, timeline.period, _color_tags(picture))
    if display is None:
        raise OSError(errno.EIO, "no frame of it can be decoded")


def report_losses(name: str, losses: Sequence[str], on_damage: OnDamage | None) -> None:
    if losses:
        damage = f"{name}: {'; '.join(losses)}"
        if on_damage is None:
            raise ValueError(damage)
        on_damage(damage)


@contextmanager
def writing(path: Path) -> Iterator[Callable[[Frame], None]]:
    """Yield a function that adds a frame to a silent H.264 MP4, with the frame's own time and colour tags."""
    av = pyav()
    with (
        open(path, "wb") as file,
        av.open(file, "w", format="mp4") as container,
        ThreadPoolExecutor(1) as encoder,  # out of Ctrl-C's reach, which could lose a packet half-way
    ):
        container.metadata["comment"] = MARK
        stream = container.add_stream("libx264", options=dict(X264_OPTIONS), time_base=TIME_BASE)
        codec, last_pts, duration = stream.codec_context, -1, 0
        codec.time_base = TIME_BASE

        def encode(picture: Any) -> None:
            for packet in stream.encode(picture):
                packet.duration = duration  # the file takes the last frame's length from this
                container.mux(packet)

        def add(frame: Frame) -> None:
            nonlocal last_pts, duration
            if last_pts < 0:  # the usual pixel format needs even sides
                codec.width, codec.height = (side + side % 2 for side in frame.image.size)
                codec.colorspace, codec.color_range, codec.color_primaries, codec.color_trc = frame.color
            picture = av.VideoFrame.from_numpy_buffer(np.asarray(frame.image), format="rgb24").reformat(
                codec.width,
                codec.height,
                "yuv420p",
                dst_colorspace=codec.colorspace,
                dst_color_range=codec.color_range,
            )
            last_pts = max(last_pts + 1, round(frame.time / TIME_BASE))
            duration = round(frame.duration / TIME_BASE)
            picture.pts, picture.time_base = last_pts, TIME_BASE
            encode(picture)

        previous = encoder.submit(lambda: None)

        def write(frame: Frame) -> None:
            nonlocal previous
            previous.result()
            previous = encoder.submit(add, frame)

        yield write
        previous.result()
        encoder.submit(encode, None).result()


@contextmanager
def recording(
    draft: AbstractContextManager[Path], stops: tuple[type[BaseException], ...]
) -> Iterator[Callable[[Frame], None]]:
    """Write to the `draft` from the first frame on. After one of `stops` too, the video is ended and kept."""
    with ExitStack() as stack:
        writer = cache(lambda: stack.enter_context(writing(stack.enter_context(draft))))
        try:
            yield lambda frame: writer()(frame)
        except stops:
            stack.close()
            raise


class _Display(NamedTuple):
    """What a player does to the stored picture, in this order."""

    pixel_aspect: float  # a pixel's width over its height
    mirrored: bool
    degrees: int  # anticlockwise

    @classmethod
    def of(cls, stream: Any, picture: Any) -> "_Display":
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        if picture.width * pixel_aspect * picture.height > MAX_PIXELS:
            raise OSError(errno.EFBIG, f"a frame is over the limit of {MAX_PIXELS:,} pixels")
        matrix = picture.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls(pixel_aspect, mirrored=False, degrees=0)
        a, b, _, c, d, *_ = struct.unpack("9i", bytes(matrix))  # (x, y) goes to (ax + cy, bx + dy)
        return cls(pixel_aspect, mirrored=a * d < b * c, degrees=round(-math.degrees(math.atan2(b, a))))

    def show(self, image: Image.Image) -> Image.Image:
        if self.pixel_aspect != 1:
            image = image.resize((max(1, round(image.width * self.pixel_aspect)), image.height))
        if self.mirrored:
            image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
        return image.rotate(self.degrees, expand=True) if self.degrees else image


def _color_tags(picture: Any) -> ColorTags:
    tags = ColorTags(picture.colorspace, picture.color_range, picture.color_primaries, picture.color_trc)
    if tags.colorspace == RGB_MATRIX or picture.format.is_rgb:  # what we write is YUV, and needs a matrix
        return tags._replace(colorspace=BT601_MATRIX, color_range=LIMITED_RANGE)
    return tags


def pyav() -> Any:
    try:
        import av
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("video needs PyAV: pip install av") from error
    return av
