"""Recognition in the calling process: the same stages that the services run, one after another."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, tee
from pathlib import Path
from typing import IO

from numpy.typing import ArrayLike

from speechread.blocks import Features
from speechread.decoding.candidates import gather_evidence
from speechread.decoding.decoder import Decoder, FinalPass
from speechread.decoding.forced import DEFAULT_MIN_SCORE, force_text, require_alignable
from speechread.errors import SpeechreadError
from speechread.evidence import DecoderEvent, Evidence, Guess, Mark, Summary, Track
from speechread.fusion.assembly import require_a_track, transcript_of
from speechread.fusion.integration import fuse
from speechread.language.grammar import grammar_text
from speechread.language.words import split_words
from speechread.live import STREAM_NAME, live_track
from speechread.media.clip import Clip, open_file
from speechread.media.pcm import Pcm, WavWrapper
from speechread.model.model import Model
from speechread.options import Options
from speechread.own_scores import CropScorer, GivenScores, LipNetwork, with_lip_network
from speechread.parallel import one_native_thread
from speechread.progress import Progress, no_progress
from speechread.side_views import USUAL_CROP, Crop, SideViews
from speechread.store.models import find_model
from speechread.tracks import lip_track, picture_track, sound_track
from speechread.transcript import Aligned, Modality, ModalityChoice, Partial, Transcript, Utterance

type ClipSource = str | os.PathLike[str] | bytes | IO[bytes]
type GrammarSource = str | Path | None


class Recognizer:
    """Safe to share between threads."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def transcribe(
        self,
        clip: ClipSource,
        *,
        modality: ModalityChoice = "av",
        grammar: GrammarSource = None,
        audio_weight: float | None = None,
        min_confidence: float | None = None,
        require_lips: bool = False,
        lip_scores: ArrayLike | None = None,
        sound_scores: ArrayLike | None = None,
        progress: Progress = no_progress,
    ) -> Transcript:
        """`clip` is a path, the bytes of a file, or an open binary file. `grammar` is its text, or a Path.

        `lip_scores` and `sound_scores`, shaped as `export` writes them, stand in for the model's own final scores.
        """
        given = GivenScores(self.model, {"visual": lip_scores, "audio": sound_scores})
        options = self.options(modality, grammar, audio_weight, min_confidence, require_lips)
        with self._opened(clip, self.model.tracks(modality)) as clips:
            first = next(iter(clips.values()))
            tracks = {track: self.track(track, clip) for track, clip in clips.items()}
            events = self.decode(
                tracks, options, lambda step, done, _: progress(step, done, first.stated_seconds), given.final_pass
            )
            transcript = transcript_of(events, first.name, self.model.name, options)
        given.check_length(transcript.duration)
        return transcript

    def align(
        self, clip: ClipSource, text: str, *, modality: ModalityChoice = "av", min_score: float = DEFAULT_MIN_SCORE
    ) -> Aligned:
        """Finds when each word of `text` is said. A text whose score is under `min_score` is refused."""
        self.options(modality, None, None)
        if not 0 <= min_score <= 1:
            message = f"The least score is {min_score}; it must be from 0 to 1."
            raise SpeechreadError("invalid_request", message, "min_score")
        if not (words := split_words(text)):
            raise SpeechreadError("invalid_request", "The text has no words.", "text")
        with self._opened(clip, self.model.modalities(modality)) as clips:
            name, tracks = next(iter(clips.values())).name, {}
            for track, media in clips.items():
                blocks = []
                for block in (item for item in self.track(track, media) if isinstance(item, Features)):
                    blocks.append(block)
                    require_alignable(sum(map(len, blocks)), name)
                if blocks:
                    tracks[track] = Features.join(blocks)
            forced = force_text(self.model, tracks, words, name)
        score, word_scores = forced.scores()
        if score < min_score:
            message = (
                f'"{name}" does not seem to say this text, or the model does not know its speaker: the score is '
                f"{score:g}, and the least is {min_score:g}. A least score of 0 aligns any text."
            )
            raise SpeechreadError("invalid_request", message, "text")
        phones = forced.phones() if self.model.lexicon.has_phones else []
        duration = len(forced.log_scores) / forced.frame_rate
        return Aligned(self.model.name, duration, forced.words(), phones, score, word_scores)

    def with_lip_network(self, network: LipNetwork, crop_size: int = USUAL_CROP, square: bool = False) -> Recognizer:
        """One in which `network` scores the lips, from the crops that `export` writes with the same settings.

        It is given each utterance whole, (frames, size, size) of bytes, and returns log scores, (frames, states).
        """
        return Recognizer(with_lip_network(self.model, network, Crop(crop_size, square)))

    def stream(
        self,
        pieces: Iterable[bytes | Mark],
        *,
        modality: ModalityChoice = "av",
        grammar: GrammarSource = None,
        audio_weight: float | None = None,
        min_confidence: float | None = None,
        require_lips: bool = False,
        push_to_talk: bool = False,
        pcm: Mapping[str, int] | None = None,
    ) -> Iterator[Partial | Utterance]:
        """Reads the pieces of one container, cut anywhere, as they come. Yields partials and each final utterance.

        With `pcm`, such as `{"sample_rate": 16000, "channels": 1}`, they are raw 16-bit little-endian samples.
        """
        if pcm is not None:
            wrapper = WavWrapper(Pcm.of(pcm))
            pieces = (piece if isinstance(piece, Mark) else wrapper.feed(piece) for piece in chain([b""], pieces))
        options = self.options(modality, grammar, audio_weight, min_confidence, require_lips)
        names = self.model.tracks(modality)
        tracks = {
            name: live_track(copy, partial(self.track, name))
            for name, copy in zip(names, tee(pieces, len(names)), strict=True)
        }
        decoder = Decoder(
            self.model, options.grammar, partials=True, push_to_talk=push_to_talk, require_lips=require_lips
        )
        with one_native_thread():
            for event in decoder.decode(tracks):
                if isinstance(event, Guess):
                    yield Partial(event.text)
                elif isinstance(event, Evidence):
                    yield fuse(event, audio_weight, min_confidence, require_lips)
                elif isinstance(event, Summary):
                    require_a_track(event.reports, STREAM_NAME)

    def options(
        self,
        modality: ModalityChoice,
        grammar: GrammarSource,
        audio_weight: float | None,
        min_confidence: float | None = None,
        require_lips: bool = False,
    ) -> Options:
        text, name = grammar_text(grammar)
        options = Options(modality, text, audio_weight, min_confidence=min_confidence, require_lips=require_lips)
        self.model.check(options, name)
        return options

    def track(self, modality: Modality, clip: Clip) -> Track:
        if modality == "audio":
            return sound_track(clip, self.model)
        if isinstance(scorer := self.model.scorers.get("visual"), CropScorer):
            return SideViews(self.model, scorer.crop).track_with_crops(clip)
        return lip_track(picture_track(clip, self.model), self.model.lip_front_end())

    def decode(
        self,
        tracks: dict[Modality, Track],
        options: Options,
        progress: Progress = no_progress,
        final_pass: FinalPass = gather_evidence,
    ) -> Iterator[DecoderEvent]:
        decoder = Decoder(self.model, options.grammar, final_pass=final_pass, require_lips=options.require_lips)
        return decoder.decode(tracks, progress)

    @contextmanager
    def _opened(self, clip: ClipSource, tracks: Iterable[Modality]) -> Iterator[dict[Modality, Clip]]:
        """The clip opened once for each track, as the services open it."""
        source = Path(clip) if isinstance(clip, str | os.PathLike) else clip if isinstance(clip, bytes) else clip.read()
        name = str(source if isinstance(source, Path) else getattr(clip, "name", "clip"))
        with one_native_thread(), ExitStack() as stack:
            # A pipe can be read only once.
            if isinstance(source, Path) and os.path.exists(source) and source.is_fifo():  # noqa: PTH110 (never raises)
                source = stack.enter_context(open_file(source)).read()

            def opened() -> Clip:
                file = io.BytesIO(source) if isinstance(source, bytes) else stack.enter_context(open_file(source))
                return stack.enter_context(Clip(file, name))

            yield {track: opened() for track in tracks}


def load(name_or_path: str | os.PathLike[str] | None = None, models: Path | None = None) -> Recognizer:
    """A model by path, or by name from the folder `models` or among the bundled ones. None means the default."""
    return Recognizer(find_model(None if name_or_path is None else os.fspath(name_or_path), models))
