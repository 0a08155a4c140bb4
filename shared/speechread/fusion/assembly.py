"""Putting a clip's utterances together, and saying what became of each track."""

from collections.abc import Iterable, Sequence

from speechread.blocks import TrackReport
from speechread.decoding.events import DecoderEvent, Evidence, Summary
from speechread.errors import SpeechreadError
from speechread.fusion.integration import fuse
from speechread.transcript import Modality, Transcript, Utterance

_MISSING: dict[Modality, str] = {"audio": "has no sound track", "visual": "has no picture"}
_EMPTY: dict[Modality, str] = {"audio": "The sound track is silent", "visual": "No face was found"}
_DEAD: dict[Modality, str] = {"audio": "The sound was silent", "visual": "The lips were hidden or frozen"}
_INSTEAD: dict[Modality, str] = {"audio": "only the lips were used", "visual": "only the sound was used"}


def transcript_of(events: Iterable[DecoderEvent], clip_name: str, model_name: str, weight: float | None) -> Transcript:
    """`events` is all that the decoder gave for one clip."""
    utterances: list[Utterance] = []
    dead: set[Modality] = set()
    for event in events:
        if isinstance(event, Evidence):
            utterances.append(fuse(event, weight))
            dead |= _MISSING.keys() - event.candidates[0].readings.keys()
        elif isinstance(event, Summary):
            reports = event.reports
    require_a_track(reports, clip_name)
    used = {name for utterance in utterances for name in utterance.modalities}
    if not utterances:
        used = {name for name, report in reports.items() if report.coverage > 0}
    return Transcript(
        text=" ".join(utterance.text for utterance in utterances if utterance.accepted),
        model=model_name,
        duration=round(max(report.seconds for report in reports.values()), 2),
        modalities=sorted(used),
        face_coverage=round(reports["visual"].coverage, 3) if "visual" in reports else 0.0,
        warnings=track_warnings(reports, sorted(dead)),
        utterances=utterances,
    )


def require_a_track(reports: dict[Modality, TrackReport], clip_name: str) -> None:
    if not any(report.exists for report in reports.values()):
        causes = " and ".join(_MISSING[name] for name in reports)
        raise SpeechreadError("missing_track", f'"{clip_name}" {causes}.', "file")
    if not any(report.seconds for report in reports.values()):
        raise SpeechreadError("invalid_media", f'"{clip_name}" is empty, cut off or damaged: nothing decodes.', "file")


def track_warnings(reports: dict[Modality, TrackReport], dead: Sequence[Modality] = ()) -> list[str]:
    warnings = [warning for report in reports.values() for warning in report.warnings]
    for name, report in reports.items():
        if not report.exists:
            cause = f"The clip {_MISSING[name]}"
        elif report.coverage == 0:
            cause = _EMPTY[name]
        elif name in dead:
            cause = f"{_DEAD[name]} during speech"
        else:
            continue
        other_works = any(other.coverage > 0 for other_name, other in reports.items() if other_name != name)
        warnings.append(f"{cause}, so {_INSTEAD[name]}." if other_works else f"{cause}.")
    return list(dict.fromkeys(warnings))
