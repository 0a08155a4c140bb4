"""Recognition in the calling process: the same stages that the services run, one after another."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import tee
from pathlib import Path
from typing import IO, TypeAlias

from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.decoding.decoder import Decoder
from speechread.decoding.forced import force
from speechread.errors import SpeechreadError
from speechread.evidence import DecoderEvent, Evidence, Guess, Mark, Summary, Track
from speechread.fusion.assembly import require_a_track, transcript_of
from speechread.fusion.integration import fuse
from speechread.language.grammar import grammar_text, require_known_words
from speechread.language.words import split_words
from speechread.limits import MAX_ALIGNED_SECONDS
from speechread.live import STREAM_NAME, live_track
from speechread.media.clip import Clip, open_file
from speechread.media.pcm import Pcm, WavWrapper
from speechread.model.model import Model
from speechread.options import Options
from speechread.parallel import one_native_thread
from speechread.progress import Progress, no_progress
from speechread.store.models import find_model
from speechread.tracks import lip_track, mouth_track, sound_track
from speechread.transcript import Aligned, Modality, ModalityChoice, Partial, Transcript, Utterance

ClipSource: TypeAlias = str | os.PathLike[str] | bytes | IO[bytes]
GrammarSource: TypeAlias = str | Path | None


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
        progress: Progress = no_progress,
    ) -> Transcript:
        """`clip` is a path, the bytes of a file, or an open binary file. `grammar` is its text, or a Path."""
        options = self.options(modality, grammar, audio_weight, min_confidence)
        with self._opened(clip, modality) as clips:
            first = next(iter(clips.values()))
            tracks = {track: self.track(track, clip) for track, clip in clips.items()}
            events = self.decode(tracks, options, lambda step, done, _: progress(step, done, first.stated_seconds))
            return transcript_of(events, first.name, self.model.name, options)

    def align(self, clip: ClipSource, text: str, *, modality: ModalityChoice = "av") -> Aligned:
        """Finds when each word of `text` is said."""
        self.options(modality, None, None)
        if not (words := split_words(text)):
            raise SpeechreadError("invalid_request", "The text has no words.", "text")
        require_known_words(dict.fromkeys(words), self.model.lexicon.forms, "The text")
        with self._opened(clip, modality) as clips:
            name, tracks = next(iter(clips.values())).name, {}
            for track, media in clips.items():
                blocks = []
                for block in (item for item in self.track(track, media) if isinstance(item, Features)):
                    blocks.append(block)
                    if sum(map(len, blocks)) > MAX_ALIGNED_SECONDS * FRAME_RATE_HZ:
                        raise SpeechreadError(
                            "too_large", f'"{name}" is over {MAX_ALIGNED_SECONDS} s, too long to align.'
                        )
                if blocks:
                    tracks[track] = Features.join(blocks)
            forced = force(self.model, tracks, words) if tracks else None
        if forced is None:
            raise SpeechreadError("invalid_media", f'"{name}" has too little sound or face for these words.', "file")
        phones = forced.phones() if self.model.lexicon.has_phones else []
        return Aligned(self.model.name, len(forced.log_scores) / forced.frame_rate, forced.words(), phones)

    def stream(
        self,
        pieces: Iterable[bytes | Mark],
        *,
        modality: ModalityChoice = "av",
        grammar: GrammarSource = None,
        audio_weight: float | None = None,
        min_confidence: float | None = None,
        push_to_talk: bool = False,
        pcm: Mapping[str, int] | None = None,
    ) -> Iterator[Partial | Utterance]:
        """Reads the pieces of one container, cut anywhere, as they come. Yields partials and each final utterance.

        With `pcm`, such as `{"sample_rate": 16000, "channels": 1}`, they are raw 16-bit little-endian samples.
        """
        if pcm is not None:
            wrapper = WavWrapper(Pcm.of(pcm))
            pieces = (piece if isinstance(piece, Mark) else wrapper.feed(piece) for piece in pieces)
        options = self.options(modality, grammar, audio_weight, min_confidence)
        names = self.model.modalities(modality)
        tracks = {
            name: live_track(copy, partial(self.track, name))
            for name, copy in zip(names, tee(pieces, len(names)), strict=True)
        }
        decoder = Decoder(self.model, options.grammar, partials=True, push_to_talk=push_to_talk)
        with one_native_thread():
            for event in decoder.decode(tracks):
                if isinstance(event, Guess):
                    yield Partial(event.text)
                elif isinstance(event, Evidence):
                    yield fuse(event, audio_weight, min_confidence)
                elif isinstance(event, Summary):
                    require_a_track(event.reports, STREAM_NAME)

    def options(
        self,
        modality: ModalityChoice,
        grammar: GrammarSource,
        audio_weight: float | None,
        min_confidence: float | None = None,
    ) -> Options:
        text, name = grammar_text(grammar)
        self.model.check(options := Options(modality, text, audio_weight, min_confidence=min_confidence), name)
        return options

    def track(self, modality: Modality, clip: Clip) -> Track:
        if modality == "audio":
            return sound_track(clip, self.model)
        return lip_track(mouth_track(clip, self.model.mouth_source), self.model.lip_front_end())

    def decode(
        self, tracks: dict[Modality, Track], options: Options, progress: Progress = no_progress
    ) -> Iterator[DecoderEvent]:
        return Decoder(self.model, options.grammar).decode(tracks, progress)

    @contextmanager
    def _opened(self, clip: ClipSource, modality: ModalityChoice) -> Iterator[dict[Modality, Clip]]:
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

            yield {track: opened() for track in self.model.modalities(modality)}


def load(name_or_path: str | os.PathLike[str] | None = None, models: Path | None = None) -> Recognizer:
    """A model by path, or by name from the folder `models` or among the bundled ones. None means the default."""
    return Recognizer(find_model(None if name_or_path is None else os.fspath(name_or_path), models))
