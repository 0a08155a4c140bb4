"""All that the stages make of one clip, as arrays. docs/research.md lists them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from speechread.arrays import Floats
from speechread.blocks import FRAME_RATE_HZ, Features, Mouths
from speechread.corpus.manifest import LabelledClip
from speechread.decoding.candidates import gather_evidence
from speechread.decoding.endpointer import Segment
from speechread.decoding.forced import activity, force_text
from speechread.errors import SpeechreadError
from speechread.evidence import Evidence
from speechread.face.mesh import USUAL_68
from speechread.features.mouths import MouthStage
from speechread.fusion.assembly import transcript_of
from speechread.hmm.topology import PAUSE
from speechread.media.clip import Clip, open_file
from speechread.model.model import Model
from speechread.model.scorers import Scorer
from speechread.options import Options
from speechread.own_scores import SCORES_NAMES
from speechread.recognizer import Recognizer
from speechread.side_views import Crop, SideViews
from speechread.transcript import Modality

# All of a clip's arrays are held at once, about 1 MB for each second.
MAX_EXPORTED_SECONDS = 600
# Between utterances nothing is scored. These rows say that only a pause is possible there.
UNSCORED_LOG_SCORE = -100.0
FEATURES_NAMES: dict[Modality, str] = {"audio": "sound_features", "visual": "lip_features"}


def extract(
    recognizer: Recognizer, clip: LabelledClip, crop: Crop, options: Options, landmarks: bool
) -> dict[str, Any]:
    model, views = recognizer.model, SideViews(recognizer.model, crop)
    items: dict[Modality, list[Any]] = {}
    with open_file(clip.path) as file, Clip(file, str(clip.path), clip.excerpt) as media:
        items["visual"] = _bounded(views.track(media, landmarks), media)
    if "audio" in model.scorers:
        with open_file(path := clip.audio or clip.path) as file, Clip(file, str(path), clip.excerpt) as media:
            items["audio"] = _bounded(recognizer.track("audio", media), media)
    blocks = {name: [item for item in own if isinstance(item, Features) and len(item)] for name, own in items.items()}
    tracks = {name: Features.join(own) for name, own in blocks.items() if own and name in model.scorers}
    faces = tracks["visual"].each_face() if "visual" in tracks else []
    face = int(np.argmax([activity(each) for each in faces] or [0]))

    recorder = _Recorder(face)
    read = {name: iter(items[name]) for name in model.modalities("av")}
    events = recognizer.decode(read, options, final_pass=recorder.final_pass)
    transcript = transcript_of(events, str(clip.path), model.name, options)

    frames, warnings = max(map(len, tracks.values()), default=0), transcript.warnings
    crops = _of_face(views.crops, face, (crop.size, crop.size))
    words = [word for utterance in transcript.utterances for word in utterance.words]
    arrays: dict[str, Any] = {
        "crops": crops.views.astype(np.uint8, copy=False),
        "crop_times": np.arange(len(crops.found)) / model.recipe.mouth.frame_rate,
        "face_found": crops.found,
        "times": np.arange(frames) / FRAME_RATE_HZ,
        "text": transcript.text,
        "words": np.array([word.word for word in words], np.str_),
        "word_times": np.reshape([(word.start, word.end) for word in words], (-1, 2)),
        "model": model.name,
        "model_version": model.version,
    }
    if landmarks:
        arrays["landmarks"] = _of_face(views.landmarks, face, (len(USUAL_68), 2)).views
    for name, key in FEATURES_NAMES.items():
        arrays[key] = arrays[SCORES_NAMES[name]] = np.zeros((0, 0), np.float32)
        if name in tracks:
            arrays[key] = recorder.face_of(name, tracks[name]).fitted(frames).values
            arrays[SCORES_NAMES[name]] = recorder.matrix(model.scorers[name], name, tracks[name].fitted(frames))
    if clip.words:
        try:
            arrays |= _targets(model, tracks, frames, clip)
        except SpeechreadError as error:
            warnings = [*warnings, f'It has no "states": {error}']
    return {key: np.asarray(value) for key, value in (arrays | {"warnings": np.array(warnings, np.str_)}).items()}


class _Recorder:
    """A final pass that keeps each track's log scores, at 100 rows a second."""

    def __init__(self, face: int) -> None:
        self._face = face
        self._parts: dict[Modality, list[tuple[int, Floats]]] = {"audio": [], "visual": []}
        self._spoken_until: int | None = None

    def face_of(self, name: Modality, track: Features) -> Features:
        faces, number = track.each_face(), self._face if name == "visual" else 0
        return faces[number] if number < len(faces) else Features.absent(len(track), track.values.shape[1])

    def final_pass(self, model: Model, segment: Segment) -> Evidence | None:
        start, end = (round(seconds * FRAME_RATE_HZ) for seconds in segment.seconds)
        # Neighbours' margins may overlap, and each has its own mean. They are parted midway between their words.
        first = max(segment.first_frame, 0 if self._spoken_until is None else (self._spoken_until + start) // 2)
        self._spoken_until = end
        for name, track in segment.tracks.items():
            scorer, face, rows = model.scorers[name], self.face_of(name, track), segment.log_scores
            if rows is None and face.present.any():
                rows = scorer.log_scores(face, segment.speech)
            if rows is not None:
                rows = rows.repeat(FRAME_RATE_HZ // scorer.frame_rate, axis=0)
                self._parts[name].append((first, rows[first - segment.first_frame :]))
        return gather_evidence(model, segment)

    def matrix(self, scorer: Scorer, name: Modality, track: Features) -> Floats:
        parts = self._parts[name]
        # Only its scores show how many columns a scorer has, and a clip with no speech must have as many.
        like = parts[0][1] if parts else scorer.log_scores(track.fitted(FRAME_RATE_HZ), np.zeros(FRAME_RATE_HZ, "?"))
        length = max([len(track), *(first + len(rows) for first, rows in parts)])
        matrix = np.full((length, like.shape[1]), UNSCORED_LOG_SCORE, np.float32)
        matrix[:, PAUSE] = 0
        for first, rows in parts:
            matrix[first : first + len(rows)] = rows
        return matrix


def _targets(model: Model, tracks: dict[Modality, Features], frames: int, clip: LabelledClip) -> dict[str, Any]:
    """The state that each frame is in, given the clip's text; and the word or phone that each state belongs to."""
    forced = force_text(model, tracks, clip.words, str(clip.path))
    states = forced.alignment.states.repeat(FRAME_RATE_HZ // forced.frame_rate)[:frames]
    return {
        "states": np.pad(states, (0, frames - len(states)), constant_values=PAUSE).astype(np.int64),
        "state_units": np.repeat(["", *forced.topology.units], [1, *forced.topology.state_counts]),
        "alignment_score": forced.scores()[0],
    }


def _bounded(items: Iterable[Any], media: Clip) -> list[Any]:
    kept = []
    for item in items:
        kept.append(item)
        if media.seconds_read > MAX_EXPORTED_SECONDS:
            advice = 'List its parts in a manifest, with "start" and "end"'
            raise SpeechreadError("too_large", f'"{media.name}" is over {MAX_EXPORTED_SECONDS} s. {advice}.')
    return kept


def _of_face(stage: MouthStage, face: int, shape: tuple[int, ...]) -> Mouths:
    blocks = list(stage.take())
    faces = Mouths.join(blocks).each_face() if blocks else [Mouths(np.zeros((0, *shape), np.float32), np.zeros(0, "?"))]
    # Landmarks may never have been found for a face that was tracked.
    return faces[face] if face < len(faces) else Mouths(np.full_like(faces[0].views, np.nan), faces[0].found & False)
