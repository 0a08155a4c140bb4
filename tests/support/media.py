"""Saving clips again in other forms."""

import io
import itertools
import os
import shutil
import subprocess
import wave

import av
import numpy as np
import pytest

STREAM_FORMATS = {
    "matroska": {"live": "1"},
    "mpegts": {},
    "mp4": {"movflags": "frag_keyframe+empty_moov+default_base_moof"},
}


def ffmpeg(*arguments):
    """Runs the program, and returns its last argument, the output."""
    if not shutil.which("ffmpeg"):
        pytest.skip("needs the ffmpeg program")
    *options, output = arguments
    # On a busy machine, an encoder's threads spend most of their time spinning while they wait for each other.
    if cores := os.environ.get("LOKY_MAX_CPU_COUNT"):
        options += ["-threads", cores]
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, options), output], check=True, stdin=subprocess.DEVNULL)
    return output


def remuxed(path, format, repeats=1, kinds=("video", "audio"), options=None):
    """The bytes of the same packets in a container that can be streamed, played `repeats` times."""
    content = io.BytesIO()
    with av.open(content, "w", format, STREAM_FORMATS[format] if options is None else options) as target:
        streams = {}
        for repeat in range(repeats):
            with av.open(str(path)) as source:
                chosen = [stream for stream in source.streams if stream.type in kinds]
                streams = streams or {stream.index: target.add_stream_from_template(stream) for stream in chosen}
                period = source.duration / av.time_base + 0.2
                for packet in source.demux(chosen):
                    if packet.dts is not None:
                        shift = round((repeat * period + 1) / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = streams[packet.stream.index]
                        target.mux(packet)
    return content.getvalue()


def wav(samples, rate=16000):
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes())
    return content.getvalue()


def silence(path, seconds):
    """Digital silence, which FLAC's largest blocks hold in a few bytes a second."""
    return ffmpeg("-f", "lavfi", "-i", "anullsrc=r=8000:cl=mono", "-t", seconds, "-frame_size", 32768, path)


def cut(sequence, points):
    edges = [0, *sorted(point % (len(sequence) + 1) for point in points), len(sequence)]
    return [sequence[start:end] for start, end in itertools.pairwise(edges)]


def corrupted(content, seed):
    """Flipped bytes, a hole, a cut-off end or a repeated stretch, as the seed decides."""
    random = np.random.default_rng(seed)
    data = np.frombuffer(content, np.uint8).copy()
    start = random.integers(len(data))
    end = start + random.integers(1, 2000)
    match seed % 5:
        case 0:
            data[random.integers(len(data), size=30)] = random.integers(256, size=30)
        case 1:
            # Headers are at the ends.
            data[random.integers(-min(2000, len(data)), min(500, len(data)), size=8)] = random.integers(256, size=8)
        case 2:
            data = np.concatenate([data[:start], data[end:]])
        case 3:
            data = data[:start]
        case 4:
            data = np.concatenate([data[:end], data[start:]])
    return data.tobytes()
