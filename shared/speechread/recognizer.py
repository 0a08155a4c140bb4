"""Recognition in the calling process: the same stages that the services run, one after another."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import tee
from pathlib import Path
from typing import IO, TypeAlias

from speechread.decoding.decoder import Decoder
from speechread.decoding.events import DecoderEvent, Evidence, Guess, Mark, Track
from speechread.decoding.tracks import decode_tracks
from speechread.fusion.assembly import require_a_track, transcript_of
from speechread.fusion.integration import fuse
from speechread.live import STREAM_NAME, live_track
from speechread.media.clip import Clip, open_file
from speechread.model.model import ModalityChoice, Model
from speechread.model.store import DEFAULT_MODEL, find_model
from speechread.options import Options
from speechread.parallel import one_native_thread
from speechread.progress import Progress, no_progress
from speechread.text_files import read_text
from speechread.tracks import lip_track, mouth_track, sound_track
from speechread.transcript import Modality, Partial, Transcript, Utterance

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
        progress: Progress = no_progress,
    ) -> Transcript:
        """`clip` is a path, the bytes of a file, or an open binary file. `grammar` is its text, or a Path."""
        options = self.options(modality, grammar, audio_weight)
        source = Path(clip) if isinstance(clip, str | os.PathLike) else clip if isinstance(clip, bytes) else clip.read()
        name = str(source if isinstance(source, Path) else getattr(clip, "name", "clip"))
        with ExitStack() as stack:

            def opened() -> Clip:
                file = io.BytesIO(source) if isinstance(source, bytes) else stack.enter_context(open_file(source))
                return stack.enter_context(Clip(file, name))

            stack.enter_context(one_native_thread())
            clips = {track: opened() for track in self.model.modalities(modality)}
            total = max(clip.stated_seconds for clip in clips.values())
            tracks = {track: self.track(track, clip) for track, clip in clips.items()}
            events = self.decode(tracks, options, lambda step, done, _: progress(step, done, total))
            return transcript_of(events, name, self.model.name, audio_weight)

    def stream(
        self,
        pieces: Iterable[bytes | Mark],
        *,
        modality: ModalityChoice = "av",
        grammar: GrammarSource = None,
        audio_weight: float | None = None,
        push_to_talk: bool = False,
    ) -> Iterator[Partial | Utterance]:
        """Reads the pieces of one container, cut anywhere, as they come. Yields partials and each final utterance."""
        options = self.options(modality, grammar, audio_weight)
        names = self.model.modalities(modality)
        tracks = {
            name: live_track(copy, partial(self.track, name))
            for name, copy in zip(names, tee(pieces, len(names)), strict=True)
        }
        decoder = Decoder(self.model, options.grammar, partials=True, push_to_talk=push_to_talk)
        with one_native_thread():
            for event in decode_tracks(decoder, self.model, tracks):
                if isinstance(event, Guess):
                    yield Partial(event.text)
                elif isinstance(event, Evidence):
                    yield fuse(event, audio_weight)
                else:
                    require_a_track(event.reports, STREAM_NAME, live=True)

    def options(self, modality: ModalityChoice, grammar: GrammarSource, audio_weight: float | None) -> Options:
        if isinstance(grammar, Path):
            name, grammar = str(grammar), read_text(grammar, "invalid_grammar")
            self.model.language(grammar, name)
        options = Options(modality, grammar, audio_weight)
        options.check(self.model)
        return options

    def track(self, modality: Modality, clip: Clip) -> Track:
        if modality == "audio":
            return sound_track(clip)
        return lip_track(mouth_track(clip, self.model.recipe.mouth, self.model.mouth_only), self.model.lip_front_end())

    def decode(
        self, tracks: dict[Modality, Track], options: Options, progress: Progress = no_progress
    ) -> Iterator[DecoderEvent]:
        return decode_tracks(Decoder(self.model, options.grammar), self.model, tracks, progress)


def load(name_or_path: str | os.PathLike[str] = DEFAULT_MODEL, models: Path | None = None) -> Recognizer:
    """A model by path, or by name from the folder `models` or among the bundled ones."""
    return Recognizer(find_model(os.fspath(name_or_path), models))
