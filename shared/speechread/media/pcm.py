"""Raw samples, as a microphone library gives them, made into a stream that can be read like any other."""

import struct
from typing import Annotated

import msgspec
import numpy as np

from speechread.arrays import Floats
from speechread.errors import SpeechreadError

IEEE_FLOAT, FLOAT_BYTES, UNKNOWN_SIZE = 3, 4, 2**32 - 1


class Pcm(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Signed 16-bit little-endian samples, with the channels interleaved."""

    sample_rate: Annotated[int, msgspec.Meta(ge=8000, le=192_000)]
    channels: Annotated[int, msgspec.Meta(ge=1, le=8)] = 1

    @classmethod
    def of(cls, fields: object) -> Pcm:
        try:
            return msgspec.convert(fields, cls)
        except msgspec.ValidationError as error:
            raise SpeechreadError("invalid_request", f"pcm was not understood: {error}.", "pcm") from None


class WavWrapper:
    """Fed pieces that are cut anywhere, gives those of an endless WAV file. The header comes with the first.

    Its samples are floats. FFmpeg holds back the first seconds of 16-bit ones, to look for surround sound
    hidden in them.
    """

    def __init__(self, pcm: Pcm) -> None:
        frame_bytes = pcm.channels * FLOAT_BYTES
        form = IEEE_FLOAT, pcm.channels, pcm.sample_rate, pcm.sample_rate * frame_bytes, frame_bytes, 8 * FLOAT_BYTES
        self._header = struct.pack(
            "<4sI4s4sIHHIIHH4sI", b"RIFF", UNKNOWN_SIZE, b"WAVE", b"fmt ", 16, *form, b"data", UNKNOWN_SIZE
        )
        self._frame_bytes, self._rest = 2 * pcm.channels, b""

    def feed(self, piece: bytes) -> bytes:
        content = b"".join((self._rest, piece))
        whole = len(content) - len(content) % self._frame_bytes
        header, self._header, self._rest = self._header, b"", content[whole:]
        samples: Floats = np.frombuffer(content[:whole], "<i2") / np.float32(2**15)
        return header + samples.astype("<f4").tobytes()
