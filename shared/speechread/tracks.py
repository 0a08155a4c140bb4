"""Each track's way from a clip to features. The library runs these in a row; a service runs one of them."""

from collections.abc import Iterable, Iterator, Sequence

from speechread.blocks import FRAME_RATE_HZ, Mouths, TrackReport, run_stage
from speechread.evidence import Crosstalk, Mark, Seen, Track
from speechread.features.lips import LipStage
from speechread.features.mouths import MouthSource, MouthStage, Outliner, outliner
from speechread.media.clip import Clip
from speechread.media.noise import with_hiss
from speechread.media.pictures import Picture, read_pictures
from speechread.media.sound import read_sound
from speechread.model.model import Model
from speechread.transcript import Outline

# Large blocks cost less to handle; small ones keep a live stream prompt.
FILE_BLOCK_SECONDS = 4.0
LIVE_BLOCK_SECONDS = 0.04


def _block_seconds(clip: Clip) -> float:
    return LIVE_BLOCK_SECONDS if clip.live else FILE_BLOCK_SECONDS


def sound_track(clip: Clip, model: Model, added_noise_db: float | None = None) -> Track:
    frames = audible = 0
    pieces = read_sound(clip, _block_seconds(clip))
    for block in run_stage(
        model.sound_front_end(), pieces if added_noise_db is None else with_hiss(pieces, added_noise_db)
    ):
        if clip.crosstalk:
            yield Crosstalk(clip.crosstalk.copy())
            clip.crosstalk.clear()
        if len(block):
            frames += len(block)
            audible += int(block.present.sum())
            yield block
    exists = clip.track("audio") is not None
    if model.picture_warning and clip.track("video") is not None:
        clip.warnings.append(model.picture_warning)
    yield TrackReport(exists, frames / FRAME_RATE_HZ, audible / max(frames, 1), tuple(clip.warnings))


def mouth_track(
    clip: Clip, source: MouthSource, outlines: bool = False, also: Sequence[MouthStage] = ()
) -> Iterator[Mouths | Seen | TrackReport]:
    """The stages in `also` are fed the same pictures. Taking their views is left to the caller."""
    outline = outliner(source) if outlines and not source.mouth_only else None
    stage = MouthStage(source)
    block_frames = max(1, round(_block_seconds(clip) * source.recipe.mouth.frame_rate))
    for seconds, picture in read_pictures(clip):
        for each in (stage, *also):
            each.feed(seconds, picture)
        if outline and picture:
            yield _seen(seconds, picture, outline)
        if stage.waiting >= block_frames:
            yield from stage.take()
    for each in (stage, *also):
        each.finish()
    yield from stage.take()
    yield TrackReport(clip.track("video") is not None, stage.seconds, stage.coverage, tuple(clip.warnings))


def _seen(seconds: float, picture: Picture, outline: Outliner) -> Seen:
    size, found = picture.size, outline(seconds, picture)
    points = found and [
        (round(0.5 + at.real / size.real, 4), round(0.5 + at.imag / size.imag, 4)) for at in found[0].tolist()
    ]
    return Seen(Outline(round(seconds, 3), points))


def lip_track(mouths: Iterable[Mouths | Mark | Seen | TrackReport], front_end: LipStage) -> Track:
    for item in mouths:
        if isinstance(item, Mark | Seen):
            yield item
            continue
        block = front_end.feed(item) if isinstance(item, Mouths) else front_end.finish()
        if len(block):
            yield block
        if isinstance(item, TrackReport):
            yield item
