"""python -m benchmarks.cameras MANIFEST OUT: labelled clips, saved again as other devices would have recorded them."""

import argparse
import struct
from pathlib import Path
from typing import NamedTuple

from speechread.corpus.manifest import read_manifest, write_manifest
from speechread.media.clip import WHOLE_CLIP
from speechread.parallel import map_in_threads
from tests.support.media import ffmpeg

CODECS = {
    ".mp4": "-c:v libx264 -preset superfast -crf 19 -c:a aac -b:a 96k",
    ".mkv": "-c:v libx264 -preset superfast -crf 19 -c:a pcm_s16le",
    ".mov": "-c:v libx265 -preset ultrafast -crf 21 -x265-params log-level=error -c:a aac",
    ".webm": "-c:v libvpx -deadline realtime -cpu-used 8 -b:v 900k -c:a libopus -ar 48000 -live 1",
    ".avi": "-c:v mjpeg -q:v 5 -c:a pcm_s16le",
    ".m4a": "-vn -c:a aac -b:a 48k",
    ".wav": "-vn -c:a pcm_alaw",
}


class Variant(NamedTuple):
    """FFmpeg's filters. Sizes are shares of the picture's, so that they suit any clip with a face in its middle."""

    picture: str = "null"
    sound: str = "anull"
    suffix: str = ".mp4"
    options: str = ""
    leaves: str = "av"
    """The tracks that still carry the speech."""
    is_sideways: bool = False


VARIANTS = {
    "slow-camera": Variant("fps=15"),
    "ntsc-rate": Variant("fps=ntsc"),
    "fast-camera": Variant("framerate=fps=50"),
    "dropped-frames": Variant("select='gt(random(0),0.2)+eq(n,0)'", options="-fps_mode passthrough"),
    "phone-upright": Variant("transpose=clock", is_sideways=True),
    "phone-hevc": Variant("format=yuv420p10le", suffix=".mov"),
    "browser": Variant("fps=30", suffix=".webm"),
    "usb-webcam": Variant("scale=-2:480,format=yuvj422p", suffix=".avi"),
    "wide-room": Variant("scale=-2:640,pad=max(1920\\,iw):1080:(ow-iw)/5:(oh-ih)*0.7:0x50585f"),
    "far-away": Variant("scale=-2:trunc(ih*0.3)*2"),
    "anamorphic": Variant("scale=trunc(iw*0.35)*2:ih"),
    "selfie-mirror": Variant("hflip"),
    "crooked": Variant("rotate=-0.25"),
    "hand-held": Variant(
        "rotate=0.04*sin(4*t),crop=trunc(iw*0.45)*2:trunc(ih*0.47)*2:(iw-ow)*(1+sin(5*t))/2:(ih-oh)*(1+sin(3*t))/2"
    ),
    "dusk": Variant("eq=contrast=0.45:brightness=-0.22,noise=alls=5:allf=t"),
    "out-of-focus": Variant("gblur=sigma=1.5"),
    "low-bit-rate": Variant(options="-crf 34 -b:a 24k"),
    "poster-behind": Variant(
        "split[live][copy];[copy]select='eq(n,0)',scale=iw*0.75:-2[poster];[live]pad=2*iw:ih[room];[room][poster]overlay=W*0.55:H/10"
    ),
    "camera-wakes-late": Variant("drawbox=color=black:thickness=fill:enable='lt(t,0.35)'"),
    "long-wait": Variant("tpad=start_mode=clone:start_duration=5", "adelay=delays=5s:all=1"),
    "microphone-wakes-late": Variant(sound="aselect='gte(t,0.25)'", suffix=".mkv"),
    "wireless-headset": Variant(sound="lowpass=7000,adelay=delays=150:all=1"),
    "one-channel": Variant(sound="pan=stereo|FL=0*c0|FR=c0"),
    "faint": Variant(sound="volume=0.03"),
    "overdriven": Variant(sound="volume=6,asoftclip=type=hard"),
    "hall": Variant(sound="aecho=0.9:0.5:31|59|97:0.45|0.35|0.2"),
    "muted": Variant(sound="volume=0", leaves="visual"),
    "no-microphone": Variant(options="-an", leaves="visual"),
    "masked": Variant("drawbox=iw/4:ih*0.63:iw/2:ih*0.33:lightblue:fill", leaves="audio"),
    "frozen": Variant("split[live][copy];[copy]select='eq(n,0)'[first];[live][first]overlay", leaves="audio"),
    "voice-memo": Variant(suffix=".m4a", leaves="audio"),
    "telephone": Variant(sound="highpass=300,aresample=8000,pan=mono|c0=c0", suffix=".wav", leaves="audio"),
}


def write_variant(name, clips, out):
    """Writes `out`/`name`/, and returns the manifest `out`/`name`.csv."""
    variant, folder = VARIANTS[name], out / name
    if any(clip.audio or clip.excerpt != WHOLE_CLIP for clip in clips):
        raise SystemExit('Variants are made of whole clips, with no "audio", "start" or "end".')
    folder.mkdir(parents=True, exist_ok=True)
    # The number keeps clips of one name apart.
    targets = [folder / f"{number}-{clip.path.stem}{variant.suffix}" for number, clip in enumerate(clips)]
    map_in_threads(
        lambda pair: _save(variant, *pair), [(clip.path, to) for clip, to in zip(clips, targets, strict=True)]
    )
    rows = [(f"{name}/{to.name}", " ".join(clip.words), clip.speaker) for clip, to in zip(clips, targets, strict=True)]
    write_manifest(manifest := out / f"{name}.csv", rows)
    return manifest


def _save(variant, source, target):
    options = f"{CODECS[variant.suffix]} {variant.options}".split()
    ffmpeg("-i", source.absolute(), "-vf", variant.picture, "-af", variant.sound, *options, target.absolute())
    if variant.is_sideways:
        _mark_as_turned(target)


def _mark_as_turned(path):
    """Sets the picture track's display matrix, for which FFmpeg's versions have no option in common."""
    content = bytearray(path.read_bytes())
    matrix = content.index(b"tkhd", content.rindex(b"moov")) + 44
    struct.pack_into(">9i", content, matrix, 0, -(2**16), 0, 2**16, 0, 0, 0, 0, 2**30)
    path.write_bytes(content)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--first", type=int, metavar="N", help="only so many clips")
    parser.add_argument("--only", nargs="+", choices=VARIANTS, metavar="NAME", help=", ".join(VARIANTS))
    arguments = parser.parse_args()
    for each in arguments.only or VARIANTS:
        print(write_variant(each, read_manifest(arguments.manifest)[: arguments.first], arguments.out), flush=True)
