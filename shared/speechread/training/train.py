"""Training from a manifest to a saved model: checking the request, then the stages in order."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import msgspec

from speechread.corpus.manifest import LabelledClip, read_manifest
from speechread.errors import SpeechreadError
from speechread.evaluation.measuring import measure
from speechread.features.methods import lip_method
from speechread.features.mouths import MouthSource
from speechread.language.grammar import compile_grammar, grammar_text, require_known_words
from speechread.language.pronunciations import parse_lexicon, parse_visemes
from speechread.model.model import Model
from speechread.parallel import one_native_thread
from speechread.pretrained.english import paired
from speechread.progress import Progress, in_stage, no_progress
from speechread.recipe import Recipe, load_recipe
from speechread.store.bundle import load_model, save_model
from speechread.store.models import find_model
from speechread.text_files import read_text
from speechread.training.adapting import adapted
from speechread.training.aligning import align_dataset
from speechread.training.appearance import build_models
from speechread.training.cache import default_cache_folder
from speechread.training.calibrating import calibrated
from speechread.training.dataset import Dataset, ReadOptions, read_dataset
from speechread.training.fitting import ModelTrainer
from speechread.training.folds import cross_validate
from speechread.training.landmarks import label_with_mesh, read_pts_folder
from speechread.training.noises import load_noises
from speechread.training.self_labelling import self_labelled
from speechread.training.vocabulary import Units, check_grammar, default_grammar, says_only
from speechread.transcript import ModalityChoice

PathLike = str | os.PathLike[str]

AUTOMATIC = "auto"
FEWEST_CLIPS_FOR_LIP_NETWORK, FEWEST_CLIPS_FOR_SOUND_NETWORK, MANY_CLIPS = 96, 300, 1200
# A manifest may name one person's sittings as speakers. A network does better only with many people.
MOST_SITTINGS, MANY_TAKES = 3, 300
# A network is shown about this many words in all, which takes two minutes, unless that is too few or too many passes.
WORDS_SHOWN, FEWEST_PASSES, MOST_PASSES = 165_000, 15, 80
# What the pauses round a clip cost, in words.
PAUSE_WORDS = 5


@dataclass(frozen=True)
class Trained:
    model: Model
    grammar_choice: str
    """Which grammar the model has, in words."""
    skipped: list[str]
    """A message for each clip that could not be used."""
    warnings: list[str]


def train(
    manifest: PathLike | Sequence[LabelledClip],
    out: PathLike,
    *,
    grammar: str | Path | None = None,
    recipe: PathLike = AUTOMATIC,
    modality: ModalityChoice | None = None,
    mouth_only: bool = False,
    noise: PathLike | Sequence[PathLike] | None = None,
    lexicon: PathLike | None = None,
    visemes: PathLike | None = None,
    landmarks: PathLike | None = None,
    adapt: PathLike | Model | None = None,
    measure_on: PathLike | None = None,
    seed: int = 0,
    cache: bool | Path = True,
    progress: Progress = no_progress,
) -> Trained:
    """Trains a model and writes it to `out`. With no `modality`, it learns the tracks that most clips have.

    Clips with no text are transcribed by `english`. `grammar` is its text, or a Path. `adapt` is a model to start
    from, whose words and recipe stay. The error rates on the manifest `measure_on` are recorded in the new model.
    """
    out = Path(out)
    _check_request(out, modality, seed)
    clips, data = (
        (read_manifest(Path(manifest), needs_text=False), Path(manifest).name)
        if isinstance(manifest, str | os.PathLike)
        else (list(manifest), "takes")
    )
    held_out = read_manifest(Path(measure_on)) if measure_on else []
    text, grammar_name = grammar_text(grammar)
    noises = [load_noises(Path(each)) for each in ([noise] if isinstance(noise, str | os.PathLike) else noise or ())]
    base = None if adapt is None else _base(adapt, recipe != AUTOMATIC or any((lexicon, visemes, landmarks)))
    named = base.recipe if base else None if recipe == AUTOMATIC else load_recipe(os.fspath(recipe))
    if base:
        text = base.grammar if text is None else text
        base.compiled_grammar(text, grammar_name)
        modality = modality or (base.modalities("av")[0] if len(base.scorers) == 1 else None)
        base.modalities(modality or "av")

    warnings: list[str] = []
    skipped: list[str] = []
    if not all(clip.words for clip in clips):
        clips, note, skipped = self_labelled(clips, text, in_stage("label", progress))
        warnings.append(note)
    wanted = named or _suited_recipe(clips, text, grammar_name)
    # `english` joins a model only once that is trained.
    own = wanted.changed({"sound": {"scorer": "own"}})
    lip_method(own.lips.front_end)
    units = _units(own, lexicon, visemes)
    if base:
        words = dict.fromkeys(word for clip in clips for word in clip.words)
        require_known_words(words, base.lexicon.forms, data)
    else:
        check_grammar(text, grammar_name, [clip.words for clip in clips], units, warnings)

    with one_native_thread():
        source = base.mouth_source if base else mouth_source(own, clips, modality, mouth_only, landmarks, seed)
        options = ReadOptions(modality, source, default_cache_folder() if cache is True else cache or None)
        dataset = read_dataset(data, clips, options, in_stage("read", progress)).seeded(seed, noises)
        skipped += dataset.skipped
        text, choice = default_grammar(dataset.transcripts) if text is None else (text, "as given")
        if base:
            choice = f'that of "{base.name}"' if grammar is None else choice
            provenance = dataset.provenance.after(base.provenance)
            model = replace(adapted(base, dataset, in_stage("fit", progress)), grammar=text, provenance=provenance)
        else:
            # Again, for a word's only clips may have been left out.
            check_grammar(text, grammar_name, dataset.transcripts, units, skipped)
            model = _new_model(dataset, units, text, progress)
            if wanted.sound.scorer == "english" and "audio" in model.scorers:
                model = paired(model)
                model.compiled_grammar()

    # Saved before it is measured, so that trouble with the other manifest cannot lose it.
    save_model(model, out)
    if measure_on:
        evaluation = measure(model, held_out, progress=progress)
        rates = {result.modality: round(result.word_error_rate, 2) for result in evaluation.results}
        provenance = msgspec.structs.replace(
            model.provenance, measured_on=Path(measure_on).name, word_error_rates=rates
        )
        save_model(replace(model, provenance=provenance), out)
        skipped += evaluation.problems
    return Trained(load_model(out), choice, skipped, warnings + dataset.warnings)


def _new_model(dataset: Dataset, units: Units, grammar: str, progress: Progress) -> Model:
    """The stages after reading: align, fit (fold by fold, then on every clip) and calibrate."""
    segmentation = align_dataset(dataset, units, in_stage("align", progress))
    trainer = ModelTrainer(dataset, segmentation, grammar, units.lexicon)
    trials = cross_validate(trainer, in_stage("cross_validate", progress))
    model = trainer.fit(in_stage("fit", progress))
    return calibrated(model, trials, dataset)


def _suited_recipe(clips: Sequence[LabelledClip], grammar: str | None, grammar_name: str) -> Recipe:
    """For the amount of data, and for whether anything will be said that has not been recorded."""
    transcripts, are_few = [clip.words for clip in clips], len(clips) < FEWEST_CLIPS_FOR_LIP_NETWORK
    is_personal = len({clip.speaker for clip in clips}) <= MOST_SITTINGS and len(clips) <= MANY_CLIPS
    text = default_grammar(transcripts)[0] if grammar is None else grammar
    if (are_few or is_personal) and says_only(compile_grammar(text, grammar_name), transcripts):
        copies = {"lips": {"jittered_copies": 1}} if len(clips) > MANY_TAKES else {}
        return load_recipe("phrases").changed(copies)
    if are_few:
        return load_recipe("few")
    words = sum(len(clip.words) for clip in clips)
    passes = {"passes": min(max(WORDS_SHOWN // (words + PAUSE_WORDS * len(clips)), FEWEST_PASSES), MOST_PASSES)}
    # Many clips vary enough by themselves, and every copy costs memory.
    copies = {"lips": {"jittered_copies": 1}, "sound": {"noisy_copies": 1}} if len(clips) > MANY_CLIPS else {}
    # A network that has only heard single words takes the pauses round them for part of them, and fails on strings.
    if len(clips) < FEWEST_CLIPS_FOR_SOUND_NETWORK or words < 2 * len(clips):
        return load_recipe("lda").changed({"lip_network": passes, **copies})
    return load_recipe("neural").changed({"lip_network": passes, "sound_network": passes, **copies})


def _base(source: PathLike | Model, has_other_settings: bool) -> Model:
    base = source if isinstance(source, Model) else find_model(os.fspath(source))
    if has_other_settings:
        raise SpeechreadError(
            "invalid_request", "An adapted model keeps its recipe, lexicon and landmarks; give none.", "adapt"
        )
    if not base.lexicon.words:
        raise SpeechreadError(
            "invalid_request", '"english" cannot be adapted. Train a model of your own instead.', "adapt"
        )
    return base


def _check_request(out: Path, modality: str | None, seed: int) -> None:
    if out.is_dir():
        message = f'"{out}" is a folder; give the model a file name, such as "{out / "mine.speechread"}".'
        raise SpeechreadError("invalid_request", message, "out")
    if modality is not None and modality not in get_args(ModalityChoice):
        raise SpeechreadError("invalid_request", f'The modality "{modality}" is not av, audio or visual.', "modality")
    if seed < 0:
        raise SpeechreadError("invalid_request", f"The seed is {seed}; it must be 0 or more.", "seed")


def _units(recipe: Recipe, lexicon: PathLike | None, visemes: PathLike | None) -> Units:
    if (lexicon and recipe.hmm.units == "words") or (visemes and recipe.hmm.units != "visemes"):
        message = f'The recipe has hmm.units = "{recipe.hmm.units}", which has no use for that lexicon or viseme map.'
        raise SpeechreadError("invalid_request", message, "recipe")
    units = Units(recipe.hmm.units)
    if lexicon:
        units = replace(units, lexicon=parse_lexicon(read_text(Path(lexicon), "invalid_request"), str(lexicon)))
    if visemes:
        units = replace(units, visemes=parse_visemes(read_text(Path(visemes), "invalid_request"), str(visemes)))
    return units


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
