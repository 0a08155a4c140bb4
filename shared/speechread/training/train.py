"""Training from a manifest to a saved model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import msgspec

from speechread.blocks import FRAME_RATE_HZ
from speechread.corpus.manifest import LabelledClip, read_manifest
from speechread.errors import SpeechreadError
from speechread.evaluation.measuring import measure
from speechread.face.viewers import MouthSource
from speechread.features.methods import lip_method
from speechread.hmm.graph import require_known_words
from speechread.language.grammar import compile_grammar, word_loop
from speechread.language.lexicon import parse_lexicon, parse_visemes
from speechread.model.bundle import load_model, save_model
from speechread.model.model import ModalityChoice, Model, Provenance, spell
from speechread.model.recipe import DEFAULT_RECIPE, Recipe, load_recipe
from speechread.parallel import one_native_thread
from speechread.progress import Progress, no_progress
from speechread.text_files import read_text
from speechread.training.appearance import build_models
from speechread.training.augmentation import load_noises
from speechread.training.cache import default_cache_folder
from speechread.training.examples import ReadingSettings, read_examples
from speechread.training.fitting import Fitter
from speechread.training.landmarks import label_with_mesh, read_pts_folder
from speechread.training.segmentation import FEWEST_STATES

# Transcripts that repeat this often, on average, are taken to be all that will ever be said.
TAKES_OF_A_FIXED_PHRASE = 2
PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Trained:
    model: Model
    grammar_choice: str
    """Which grammar the model has, in words."""
    skipped: list[str]
    """A message for each clip that could not be used."""
    warnings: list[str]


def train(
    manifest: PathLike,
    out: PathLike,
    *,
    grammar: str | Path | None = None,
    recipe: PathLike = DEFAULT_RECIPE,
    modality: ModalityChoice | None = None,
    mouth_only: bool = False,
    noise: PathLike | None = None,
    lexicon: PathLike | None = None,
    visemes: PathLike | None = None,
    landmarks: PathLike | None = None,
    measure_on: PathLike | None = None,
    seed: int = 0,
    cache: bool = True,
    progress: Progress = no_progress,
) -> Trained:
    """Trains a model and writes it to `out`. With no `modality`, it learns the tracks that most clips have.

    `grammar` is its text, or a Path. The error rates on the manifest `measure_on` are recorded in the model.
    """
    manifest, out = Path(manifest), Path(out)
    _check_request(out, modality, seed)
    clips, settings = read_manifest(manifest), load_recipe(os.fspath(recipe))
    held_out = read_manifest(Path(measure_on)) if measure_on else []
    grammar_name = str(grammar) if isinstance(grammar, Path) else "grammar"
    grammar_text = read_text(grammar, "invalid_grammar") if isinstance(grammar, Path) else grammar
    fitter = _fitter(settings, seed, noise, lexicon, visemes, progress)
    _check_grammar(grammar_text, grammar_name, clips, fitter)
    with one_native_thread():
        source = mouth_source(settings, clips, modality, mouth_only, landmarks, seed)
        reading = ReadingSettings(modality, source, default_cache_folder() if cache else None)
        read, modalities, skipped = read_examples(clips, reading, progress)
        fitter = replace(fitter, modalities=modalities)
        examples, frames = [], 0
        for example in read:
            if (length := fitter.frame_count(example)) < FEWEST_STATES * len(example.clip.words):
                skipped.append(f'{example.clip.place}: "{example.clip.path}" is too short for its words.')
            else:
                examples.append(example)
                frames += length
        if 2 * len(examples) < len(clips):
            message = f"{len(skipped)} of {len(clips)} clips cannot be used.\n" + "\n".join(skipped[:5])
            raise SpeechreadError("invalid_manifest", message)
        clips = [example.clip for example in examples]
        _check_grammar(grammar_text, grammar_name, clips, fitter, skipped)
        fitted = fitter.fit(examples)
    grammar_text, choice = _fitting_grammar(clips) if grammar_text is None else (grammar_text, "as given")
    speakers = len({clip.speaker for clip in clips})
    provenance = Provenance(manifest.name, len(clips), frames / FRAME_RATE_HZ, speakers, seed)
    model = Model(settings, grammar_text, mouth_only, *fitted, provenance, source.aam, fitter.lexicon)
    # Saved before it is measured, so that trouble with the other manifest cannot lose it.
    save_model(model, out)
    if measure_on:
        evaluation = measure(model, held_out, progress=progress)
        rates = {result.modality: round(result.word_error_rate, 2) for result in evaluation.results}
        provenance = msgspec.structs.replace(provenance, measured_on=Path(measure_on).name, word_error_rates=rates)
        save_model(replace(model, provenance=provenance), out)
        skipped += evaluation.problems
    faceless = [example.clip for example in examples if "visual" in modalities and example.fault("visual")]
    warnings = [f'{clip.place}: "{clip.path}" shows no face for most of its length.' for clip in faceless]
    return Trained(load_model(out), choice, skipped, warnings)


def _check_request(out: Path, modality: str | None, seed: int) -> None:
    if out.is_dir():
        message = f'"{out}" is a folder; give the model a file name, such as "{out / "mine.speechread"}".'
        raise SpeechreadError("invalid_request", message, "out")
    if modality is not None and modality not in get_args(ModalityChoice):
        raise SpeechreadError("invalid_request", f'The modality "{modality}" is not av, audio or visual.', "modality")
    if seed < 0:
        raise SpeechreadError("invalid_request", f"The seed is {seed}; it must be 0 or more.", "seed")


def _fitter(
    recipe: Recipe,
    seed: int,
    noise: PathLike | None,
    lexicon: PathLike | None,
    visemes: PathLike | None,
    progress: Progress,
) -> Fitter:
    lip_method(recipe.lips.front_end)
    if (lexicon and recipe.hmm.units == "words") or (visemes and recipe.hmm.units != "visemes"):
        message = f'The recipe has hmm.units = "{recipe.hmm.units}", which has no use for that lexicon or viseme map.'
        raise SpeechreadError("invalid_request", message, "recipe")
    fitter = Fitter(recipe, (), seed, load_noises(Path(noise)) if noise else (), progress=progress)
    if lexicon:
        fitter = replace(fitter, lexicon=parse_lexicon(read_text(Path(lexicon), "invalid_request"), str(lexicon)))
    if visemes:
        fitter = replace(fitter, visemes=parse_visemes(read_text(Path(visemes), "invalid_request"), str(visemes)))
    return fitter


def mouth_source(
    recipe: Recipe,
    clips: Sequence[LabelledClip],
    modality: ModalityChoice | None = None,
    mouth_only: bool = False,
    landmarks: PathLike | None = None,
    seed: int = 0,
) -> MouthSource:
    """What the tracker will take from each picture. For that, an AAM recipe first builds its appearance models."""
    if recipe.mouth.region == "crop" or modality == "audio":
        if landmarks:
            raise SpeechreadError("invalid_request", "Landmarks are for the lips of an AAM recipe.", "landmarks")
        return MouthSource(recipe, mouth_only)
    if mouth_only:
        raise SpeechreadError("invalid_request", "An AAM recipe needs clips of the whole face.", "mouth_only")
    labelled = read_pts_folder(Path(landmarks)) if landmarks else label_with_mesh(clips, recipe.aam.pictures, seed)
    return MouthSource(recipe, aam=build_models(labelled, recipe.aam))


def _check_grammar(
    text: str | None, name: str, clips: Sequence[LabelledClip], fitter: Fitter, skipped: Sequence[str] = ()
) -> None:
    """Refuses words that the model would be unable to form, before any time is spent on it."""
    try:
        phones = fitter.phones([clip.words for clip in clips])
        if text is not None:
            grammar, known = compile_grammar(text, name), {word for clip in clips for word in clip.words}
            if phones:
                known |= {entry.word for entry in spell(grammar.words, phones.units, fitter.lexicon)}
            require_known_words(grammar.words, known, name)
    except SpeechreadError as error:
        raise SpeechreadError(error.code, "\n".join([error.message, *skipped[:5]]), error.param) from None


def _fitting_grammar(clips: Sequence[LabelledClip]) -> tuple[str, str]:
    """The transcripts' own list of phrases if they repeat or share few words, otherwise a loop over their words."""
    phrases = [" ".join(clip.words) for clip in clips]
    distinct = sorted(set(phrases))
    words = sorted({word for clip in clips for word in clip.words})
    repeats = len(phrases) >= TAKES_OF_A_FIXED_PHRASE * len(distinct)
    if repeats or len(distinct) <= len(words):
        return "\n".join(distinct) + "\n", f"the {len(distinct)} phrases in the transcripts"
    return word_loop(words), f"any string of the {len(words)} words in the transcripts"
