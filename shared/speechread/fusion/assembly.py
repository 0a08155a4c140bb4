"""Putting a clip's utterances together, and saying what became of each track."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from itertools import pairwise

from speechread.blocks import TrackReport
from speechread.errors import SpeechreadError
from speechread.evidence import DecoderEvent, Evidence, Seen, Summary
from speechread.fusion.integration import fuse
from speechread.options import LEAST_LIPS_MATCH, Options
from speechread.transcript import Modality, Outline, Transcript, Utterance

_MISSING: dict[Modality, str] = {"audio": "has no sound track", "visual": "has no picture"}
_EMPTY: dict[Modality, str] = {"audio": "The sound track is silent", "visual": "No face was found in the picture"}
_DEAD: dict[Modality, str] = {
    "audio": "The sound was silent, drowned or unlike the model's training",
    "visual": "The lips were hidden, still or unlike the model's training",
}
_INSTEAD: dict[Modality, str] = {"audio": "only the lips were used", "visual": "only the sound was used"}
# Tracks that were recorded together still end this far apart, because each has whole frames.
TRACK_SLACK_SECONDS = 0.1


def transcript_of(events: Iterable[DecoderEvent], clip_name: str, model_name: str, options: Options) -> Transcript:
    """`events` is all that the decoder gave for one clip."""
    utterances: list[Utterance] = []
    seen: list[Seen] = []
    dead: set[Modality] = set()
    for event in events:
        if isinstance(event, Evidence):
            utterances.append(fuse(event, options.audio_weight, options.min_confidence, options.require_lips))
            if event.candidates:
                dead |= _MISSING.keys() - (utterances[-1].modalities if options.audio_weight is None else event.tracks)
        elif isinstance(event, Seen):
            seen.append(event)
        elif isinstance(event, Summary):
            summary, reports = event, event.reports
    require_a_track(reports, clip_name)
    # A bystander's words in a pause are answered before the sentence round them.
    utterances.sort(key=lambda utterance: utterance.start)
    used = {name for utterance in utterances for name in utterance.modalities}
    if not used:
        used = {name for name, report in reports.items() if report.coverage > 0}
    duration = max(report.seconds for report in reports.values())
    return Transcript(
        text=" ".join(utterance.text for utterance in utterances if utterance.accepted),
        model=model_name,
        duration=round(duration, 2),
        modalities=sorted(used),
        face_coverage=_face_coverage(reports.get("visual", summary.watched), duration),
        warnings=track_warnings(summary, sorted(dead)),
        utterances=utterances,
        outlines=_of_speakers(seen, utterances),
        faces=summary.faces,
    )


def _of_speakers(seen: Sequence[Seen], utterances: Sequence[Utterance]) -> list[Outline]:
    """The outline passes to the next speaker midway between their utterances."""
    spoken = [
        each for each in utterances if (each.lips_match or 0) >= LEAST_LIPS_MATCH or each.modalities == ["visual"]
    ]
    handovers = [(earlier.end + later.start) / 2 for earlier, later in pairwise(spoken)]
    return [
        (each.of_face(spoken[bisect(handovers, each.outline.time)].face) if spoken else each).outline for each in seen
    ]


def _face_coverage(picture: TrackReport | None, duration: float) -> float:
    return round(picture.coverage * min(1, (picture.seconds + TRACK_SLACK_SECONDS) / duration), 3) if picture else 0.0


def require_a_track(reports: dict[Modality, TrackReport], clip_name: str) -> None:
    if not any(report.exists for report in reports.values()):
        causes = " and ".join(_MISSING[name] for name in reports)
        raise SpeechreadError("missing_track", f'"{clip_name}" {causes}.', "file")
    if not any(report.seconds for report in reports.values()):
        message = f'Nothing in "{clip_name}" decodes: it is empty, damaged, or a later piece of a recording.'
        raise SpeechreadError("invalid_media", message, "file")


def track_warnings(summary: Summary, dead: Sequence[Modality] = ()) -> list[str]:
    reports = summary.reports
    warnings = [warning for report in (*reports.values(), summary.watched) if report for warning in report.warnings]
    for name, report in reports.items():
        if not report.exists:
            cause = f"The clip {_MISSING[name]}"
        elif report.coverage == 0:
            cause = _EMPTY[name]
        elif name in dead:
            cause = f"{_DEAD[name]} for some speech"
        else:
            continue
        other_works = any(other.coverage > 0 for other_name, other in reports.items() if other_name != name)
        warnings.append(f"{cause}, so {_INSTEAD[name]}." if other_works else f"{cause}.")
    return list(dict.fromkeys(warnings))
