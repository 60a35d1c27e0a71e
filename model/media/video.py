"""Reading and writing video with PyAV, which the `video` extra installs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from ..files import replacing

SUFFIXES = frozenset(f".{name}" for name in "mp4 m4v mov avi mkv webm mpg mpeg mts wmv 3gp".split())
TIME_BASE = Fraction(1, 90_000)


class Frame(NamedTuple):
    image: Image.Image
    time: float  # seconds


def read_frames(path: Path) -> Iterator[Frame]:
    """Yield a video's frames, upright."""
    av = _pyav()
    with open(path, "rb") as file:
        try:
            # With no protocol allowed, a playlist under a video's name cannot fetch anything.
            with av.open(file, "r", options={"protocol_whitelist": "none"}) as container:
                if not container.streams.video:
                    raise ValueError(f"{path}: this file has no picture")
                stream = container.streams.video[0]
                stream.codec_context.thread_type = "AUTO"
                for number, frame in enumerate(container.decode(stream)):
                    image = Image.fromarray(frame.to_ndarray(format="rgb24"))
                    time = number / float(stream.average_rate or 25) if frame.time is None else frame.time
                    yield Frame(image.rotate(frame.rotation, expand=True) if frame.rotation else image, time)
        except (av.FFmpegError, OSError) as error:
            raise ValueError(f"{path}: cannot read this video: {error.strerror}") from error


@contextmanager
def writing(path: Path) -> Iterator[Callable[[Frame], None]]:
    """Yield a function that adds a frame to a silent H.264 file, at the frame's own time."""
    av = _pyav()
    with replacing(path) as draft, av.open(str(draft), "w") as container:
        stream = container.add_stream("libx264", options={"preset": "veryfast"}, time_base=TIME_BASE)
        codec, last = stream.codec_context, -1
        codec.time_base = TIME_BASE

        def write(frame: Frame) -> None:
            nonlocal last
            if last < 0:  # the usual pixel format needs even sides
                codec.width, codec.height = (side + side % 2 for side in frame.image.size)
            picture = av.VideoFrame.from_image(frame.image)
            last = max(last + 1, round(frame.time / TIME_BASE))
            picture.pts, picture.time_base = last, TIME_BASE
            container.mux(stream.encode(picture))

        yield write
        container.mux(stream.encode())


def _pyav() -> Any:
    try:
        import av
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("video needs PyAV: pip install av") from error
    return av
