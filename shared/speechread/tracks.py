"""Each track's way from a clip to features. The library runs these in a row; a service runs one of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from speechread.arrays import Points
from speechread.blocks import FRAME_RATE_HZ, Motion, Mouths, TrackReport, run_stage
from speechread.errors import SpeechreadError
from speechread.evidence import Crosstalk, Mark, Seen, Track
from speechread.face.tracker import FaceTracker
from speechread.features.lips import LipStage, Presence
from speechread.features.mouths import MOST_FACES, MouthSource, MouthStage, lip_outline, outliner
from speechread.media.clip import Clip
from speechread.media.noise import with_hiss
from speechread.media.pictures import Picture, read_pictures
from speechread.media.sound import read_sound
from speechread.model.model import Model
from speechread.synchrony.motion import MotionStage
from speechread.transcript import Outline

# Large blocks cost less to handle; small ones keep a live stream prompt.
FILE_BLOCK_SECONDS = 4.0
LIVE_BLOCK_SECONDS = 0.04

Outlining = Callable[[float, Picture], Seen]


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
    yield TrackReport(exists, frames / FRAME_RATE_HZ, audible / max(frames, 1), tuple(clip.warnings))


def mouth_track(
    clip: Clip, source: MouthSource, also: Sequence[MouthStage | MotionStage] = (), outline: Outlining | None = None
) -> Iterator[Mouths | Seen | TrackReport]:
    """The stages in `also` are fed the same pictures. Taking their views is left to the caller."""
    stage = MouthStage(source)
    block_frames = max(1, round(_block_seconds(clip) * source.recipe.mouth.frame_rate))
    for seconds, picture in read_pictures(clip):
        for each in (stage, *also):
            each.feed(seconds, picture)
        if outline and picture:
            yield outline(seconds, picture)
        if stage.waiting >= block_frames:
            yield from stage.take()
    for each in (stage, *also):
        each.finish()
    yield from stage.take()
    yield TrackReport(clip.track("video") is not None, stage.seconds, stage.coverage, tuple(clip.warnings))


def picture_track(
    clip: Clip,
    model: Model,
    outlines: bool = False,
    tracker: FaceTracker | None = None,
    also: Sequence[MouthStage] = (),
) -> Iterator[Mouths | Motion | Seen | TrackReport]:
    """All that the tracker gives for recognition: the model's view of each mouth, after that of its motion."""
    tracker = tracker or FaceTracker(MOST_FACES)
    source = replace(model.mouth_source, tracker=tracker)
    motion = MotionStage(source, tracker)
    outline = _outlining(source, tracker) if outlines and not source.mouth_only else None
    try:
        for item in mouth_track(clip, source, [motion, *also], outline):
            if isinstance(item, Mouths):
                yield from motion.take()
            yield item
    except SpeechreadError as error:
        # A picture that cannot be read must not cost the words, where the sound alone gives them.
        if model.reads_lips or error.param != "file":
            raise
        yield TrackReport(True, warnings=(f"The picture was not used: {error.message}",))


def _outlining(source: MouthSource, tracker: FaceTracker) -> Outlining:
    fitted = source.aam and outliner(source)

    def seen(seconds: float, picture: Picture) -> Seen:
        def outline(points: Points | None) -> Outline:
            size = picture.size
            places = [] if points is None else points.tolist()
            shares = [(round(0.5 + at.real / size.real, 4), round(0.5 + at.imag / size.imag, 4)) for at in places]
            return Outline(round(seconds, 3), shares or None)

        if fitted:
            return Seen(outline(found[0] if (found := fitted(seconds, picture)) else None))
        numbers = tracker.roster.numbers
        faces = {numbers[place]: outline(lip_outline(picture, pose)) for place, pose in tracker.poses.items()}
        return Seen(faces[min(faces)] if faces else outline(None), faces if len(faces) > 1 else {})

    return seen


def lip_track(mouths: Iterable[Mouths | Motion | Mark | Seen | TrackReport], front_end: LipStage | Presence) -> Track:
    for item in mouths:
        if isinstance(item, Motion | Mark | Seen):
            yield item
            continue
        block = front_end.feed(item) if isinstance(item, Mouths) else front_end.finish()
        if len(block):
            yield block
        if isinstance(item, TrackReport):
            yield item
