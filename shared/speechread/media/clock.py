"""One clock for a container's tracks, in seconds from where reading starts."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import av
from av.stream import Stream

# A track whose time goes back by this much has begun another recording.
RESTART_SECONDS = 0.7


class Clock:
    """Recordings that were joined end to end each start their own time. This moves each to follow the last."""

    def __init__(self, tracks: Iterable[Stream], container_start: float, skipped_seconds: float) -> None:
        self.origin = container_start + skipped_seconds
        self.seconds_read = 0.0 - skipped_seconds
        """Where the furthest packet of any track ends."""
        # PyAV makes a new Fraction each time that it is asked.
        bases = {track.index: track.time_base or Fraction(1) for track in tracks}
        self._bases = {index: (base.numerator, base.denominator) for index, base in bases.items()}
        self._shifts = [0.0]
        self._parts: dict[int, tuple[int, float]] = {}

    def seconds(self, stamp: int, track_index: int) -> float:
        numerator, denominator = self._bases[track_index]
        return stamp * numerator / denominator - self.origin

    def placed(self, packet: Any) -> Any:
        """The next packet that has a time, with that time moved onto this clock."""
        index = packet.stream_index
        seconds = self.seconds(packet.pts if packet.dts is None else packet.dts, index)
        part, latest = self._parts.get(index, (0, seconds))
        if seconds < latest - RESTART_SECONDS:
            part += 1
            # Whichever track gets there first sets the shift for both, which keeps them in step.
            if part == len(self._shifts):
                self._shifts.append(self.seconds_read - seconds)
        self._parts[index] = part, seconds
        if part:
            packet = _shifted(packet, round(self._shifts[part] / packet.stream.time_base))
        self.seconds_read = max(self.seconds_read, self.seconds(packet.pts + (packet.duration or 0), index))
        return packet


def _shifted(packet: Any, shift: int) -> Any:
    pts, dts = packet.pts + shift, None if packet.dts is None else packet.dts + shift
    if packet.is_discard:
        # FFmpeg marks MP4 packets that go back in time to be thrown away, and only a copy is free of the mark.
        marked, packet = packet, av.Packet(bytes(packet))
        packet.stream, packet.time_base = marked.stream, marked.time_base
        packet.duration, packet.is_keyframe = marked.duration or 0, marked.is_keyframe
    packet.pts, packet.dts = pts, dts
    return packet
