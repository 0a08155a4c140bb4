"""A clip's video as grey pictures that can be sampled upright, whatever their rotation and pixel aspect."""

from collections.abc import Iterator
from dataclasses import dataclass

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from speechread.arrays import Pixels
from speechread.errors import SpeechreadError
from speechread.limits import MAX_PICTURE_PIXELS
from speechread.media.clip import Clip

# The formats whose first plane is luma, by its type. Phones record high dynamic range in ten bits.
LUMA_TYPES = {
    **dict.fromkeys(["yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray"], "u1"),
    **dict.fromkeys(["yuv420p10le", "yuv422p10le"], "<u2"),
}
_SAMPLING = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


@dataclass(slots=True)
class Picture:
    """Points are complex, in upright square pixels, measured from the picture's centre with y downwards.

    The stored pixels are never turned or stretched; only the small patches that are asked for are.
    """

    luma: NDArray[np.uint8 | np.uint16]
    """Of 8 bits, or of 10."""
    turn: complex = 1
    """Multiplying by this unit number takes an upright direction to a stored one."""
    pixel_aspect: float = 1.0
    mirrored: bool = False
    """Whether an upright point is reflected top to bottom before it is turned."""

    @property
    def size(self) -> complex:
        """Upright width + i·height."""
        height, width = self.luma.shape
        corner = complex(width * self.pixel_aspect, height) / self.turn
        return complex(abs(corner.real), abs(corner.imag))

    def patch(self, centre: complex, step: complex, width: int, height: int, stretch: float = 1.0) -> Pixels:
        """Samples (height, width) pixels about `centre`: `step` apart in a row, `stretch` times that between rows."""
        rows, columns = self.luma.shape
        across, down, middle = step, step * 1j * stretch, centre
        if self.turn != 1 or self.pixel_aspect != 1 or self.mirrored:
            across, down, middle = map(self._stored, (across, down, middle))
        middle += complex(columns - 1, rows - 1) / 2
        source = self.luma
        shrink = int(min(abs(across), abs(down), rows, columns))
        if shrink > 1:
            # Averaging first keeps a large face from aliasing, so that it looks like a small one.
            left, right = _span(middle.real, abs(across.real) * width + abs(down.real) * height, shrink, columns)
            top, bottom = _span(middle.imag, abs(across.imag) * width + abs(down.imag) * height, shrink, rows)
            size = ((right - left) // shrink, (bottom - top) // shrink)
            source = cv2.resize(source[top:bottom, left:right], size, interpolation=cv2.INTER_AREA)  # type: ignore[assignment]
            middle = (middle - complex(left, top) + (0.5 + 0.5j)) / shrink - (0.5 + 0.5j)
            across, down = across / shrink, down / shrink
        corner = middle - across * (width - 1) / 2 - down * (height - 1) / 2
        matrix = np.array([[across.real, down.real, corner.real], [across.imag, down.imag, corner.imag]])
        patch = cv2.warpAffine(source, matrix, (width, height), None, _SAMPLING, cv2.BORDER_REPLICATE)
        return patch if patch.itemsize == 1 else cv2.convertScaleAbs(patch, alpha=1 / 4)  # type: ignore[return-value]

    def _stored(self, point: complex) -> complex:
        point = self.turn * (point.conjugate() if self.mirrored else point)
        return complex(point.real / self.pixel_aspect, point.imag)


def _span(middle: float, extent: float, shrink: int, length: int) -> tuple[int, int]:
    """Pixel bounds that cover `extent` about `middle`, inside the picture, as whole cells of `shrink` pixels."""
    cells = length // shrink
    first = min(max(int((middle - extent / 2) / shrink) - 1, 0), cells - 1)
    last = min(max(int((middle + extent / 2) / shrink) + 2, first + 1), cells)
    return first * shrink, last * shrink


def _orientation(frame: av.VideoFrame) -> tuple[complex, bool]:
    """A picture's `turn` and `mirrored`. The display matrix takes a stored (x, y) to (ax + cy, bx + dy)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else [0] * 5
    if not (determinant := a * d - b * c):
        return 1, False
    return complex(a, b if determinant < 0 else -b) / abs(complex(a, b)), determinant < 0


def read_pictures(clip: Clip) -> Iterator[tuple[float, Picture | None]]:
    """Yields (seconds, picture) in rising time. None stands for a stalled live track."""
    track = clip.track("video")
    if track is None:
        return
    # FFmpeg has been told the limit, and reports no size for a picture that is past it.
    pixels = track.cctx.width * track.cctx.height
    if pixels > MAX_PICTURE_PIXELS or (not pixels and clip.states_picture_size):
        cause = f"has pictures past the limit of {MAX_PICTURE_PIXELS // 10**6} megapixels, or of a damaged size"
        raise SpeechreadError("too_large", f'"{clip.name}" {cause}.', "file")
    reformatter = VideoReformatter()
    latest, turn = -1e-3, None
    for seconds, frame in clip.frames("video"):
        if seconds is None or seconds <= latest:
            continue
        latest = seconds
        if frame is None:
            yield seconds, None
            continue
        if turn is None or frame.key_frame:
            turn, mirrored = _orientation(frame)
            pixel_aspect = float(track.sample_aspect_ratio or track.cctx.sample_aspect_ratio or 1)
            pixel_aspect = pixel_aspect if 0.1 <= pixel_aspect <= 10 else 1.0
        plane = frame.planes[0]
        if frame.format.name not in LUMA_TYPES or plane.line_size < 0:
            try:
                frame = reformatter.reformat(frame, format="yuv420p", threads=1)
            except av.FFmpegError, ValueError:
                message = f'"{clip.name}" has pictures in a format that cannot be converted.'
                raise SpeechreadError("invalid_media", message, "file") from None
            plane = frame.planes[0]
        kind = np.dtype(LUMA_TYPES[frame.format.name])
        luma = np.ndarray((frame.height, frame.width), kind, plane, strides=(plane.line_size, kind.itemsize))
        yield seconds, Picture(luma, turn, pixel_aspect, mirrored)
