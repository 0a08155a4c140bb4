"""Finding the clips and speakers of an evaluation that the model was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

from speechread.corpus.digests import clip_digests, speaker_digests
from speechread.corpus.manifest import LabelledClip
from speechread.model.model import Model

MOST_NAMED = 5


@dataclass(frozen=True)
class Overlap:
    clips: int
    """How many of the evaluation's clips were in the training data."""
    speakers: list[str]
    """Those of its speakers who were, by their names in the manifests."""


def overlap_of(model: Model, clips: Sequence[LabelledClip]) -> Overlap | None:
    """None if the model does not record what it was trained on."""
    seen_clips, seen_speakers = set(model.provenance.clip_digests), set(model.provenance.speaker_digests)
    if not seen_clips:
        return None
    speakers = {clip.speaker for clip, own in zip(clips, speaker_digests(clips), strict=True) if own in seen_speakers}
    return Overlap(sum(own in seen_clips for own in clip_digests(clips)), sorted(speakers))


def overlap_warnings(overlap: Overlap | None, model_name: str, clips: int) -> list[str]:
    if overlap is None:
        return [f'"{model_name}" does not record its training clips, so these may be among them.']
    if overlap.clips:
        return [
            f'{overlap.clips} of these {clips} clips were in the training data of "{model_name}". Its error rates, '
            "intervals and p-values here say nothing about new clips."
        ]
    if overlap.speakers:
        more = len(overlap.speakers) - MOST_NAMED
        names = ", ".join(overlap.speakers[:MOST_NAMED]) + f" and {more} more" * (more > 0)
        return [f'"{model_name}" was trained on other clips of {names}. Its figures do not hold for new speakers.']
    return []
