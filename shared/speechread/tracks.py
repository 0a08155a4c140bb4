"""Each track's way from a clip to features. The library runs these in a row; a service runs one of them."""

from collections.abc import Iterable, Iterator

from speechread.blocks import FRAME_RATE_HZ, Features, Mouths, TrackReport, run_stage
from speechread.decoding.events import Mark, Track
from speechread.face.mouths import MouthCropper
from speechread.features.lips import LipFrontEnd
from speechread.features.mfcc import SoundFrontEnd
from speechread.media.clip import Clip
from speechread.media.pictures import read_pictures
from speechread.media.sound import read_sound
from speechread.model.recipe import MouthRecipe

# Large blocks cost less to handle; small ones keep a live stream prompt.
FILE_BLOCK_SECONDS = 1.6
LIVE_BLOCK_SECONDS = 0.04


def _block_seconds(clip: Clip) -> float:
    return LIVE_BLOCK_SECONDS if clip.live else FILE_BLOCK_SECONDS


def sound_track(clip: Clip) -> Iterator[Features | TrackReport]:
    frames = audible = 0
    for block in run_stage(SoundFrontEnd(), read_sound(clip, _block_seconds(clip))):
        if len(block):
            frames += len(block)
            audible += int(block.present.sum())
            yield block
    exists = clip.track("audio") is not None
    yield TrackReport(exists, frames / FRAME_RATE_HZ, audible / max(frames, 1), tuple(clip.warnings))


def mouth_track(clip: Clip, recipe: MouthRecipe, mouth_only: bool) -> Iterator[Mouths | TrackReport]:
    cropper = MouthCropper(recipe, mouth_only)
    block_frames = max(1, round(_block_seconds(clip) * recipe.frame_rate))
    for seconds, picture in read_pictures(clip):
        cropper.feed(seconds, picture)
        if cropper.waiting >= block_frames:
            yield from cropper.take()
    cropper.finish()
    yield from cropper.take()
    yield TrackReport(clip.track("video") is not None, cropper.seconds, cropper.coverage, tuple(clip.warnings))


def lip_track(mouths: Iterable[Mouths | Mark | TrackReport], front_end: LipFrontEnd) -> Track:
    for item in mouths:
        if isinstance(item, Mark):
            yield item
            continue
        block = front_end.feed(item) if isinstance(item, Mouths) else front_end.finish()
        if len(block):
            yield block
        if isinstance(item, TrackReport):
            yield item
