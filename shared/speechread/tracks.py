"""Each track's way from a clip to features. The library runs these in a row; a service runs one of them."""

from collections.abc import Iterable, Iterator

from speechread.blocks import FRAME_RATE_HZ, Features, Mouths, TrackReport, run_stage
from speechread.decoding.events import Mark, Track
from speechread.face.mouths import MouthWatcher
from speechread.face.viewers import MouthSource
from speechread.features.lips import LipFrontEnd
from speechread.features.mfcc import SoundFrontEnd
from speechread.media.clip import Clip
from speechread.media.pictures import read_pictures
from speechread.media.sound import read_sound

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


def mouth_track(clip: Clip, source: MouthSource) -> Iterator[Mouths | TrackReport]:
    watcher = MouthWatcher(source)
    block_frames = max(1, round(_block_seconds(clip) * source.recipe.mouth.frame_rate))
    for seconds, picture in read_pictures(clip):
        watcher.feed(seconds, picture)
        if watcher.waiting >= block_frames:
            yield from watcher.take()
    watcher.finish()
    yield from watcher.take()
    yield TrackReport(clip.track("video") is not None, watcher.seconds, watcher.coverage, tuple(clip.warnings))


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
