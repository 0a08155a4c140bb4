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
from speechread.language.lexicon import parse_lexicon, parse_visemes
from speechread.model.bundle import load_model, save_model
from speechread.model.model import ModalityChoice, Model, Provenance
from speechread.model.recipe import Recipe, load_recipe
from speechread.model.store import find_model
from speechread.parallel import one_native_thread
from speechread.pretrained.english import paired
from speechread.pretrained.letters import is_letters
from speechread.progress import Progress, no_progress
from speechread.text_files import read_text
from speechread.training.adapting import adapted
from speechread.training.aligning import Aligner
from speechread.training.appearance import build_models
from speechread.training.cache import default_cache_folder
from speechread.training.choice import AUTOMATIC, suited_recipe
from speechread.training.examples import Example, ReadingSettings, read_examples
from speechread.training.fitting import Fitter
from speechread.training.grammars import check_grammar, fitting_grammar
from speechread.training.landmarks import label_with_mesh, read_pts_folder
from speechread.training.noises import load_noises
from speechread.training.segmentation import FEWEST_STATES
from speechread.training.self_labelling import self_labelled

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
    adapt: PathLike | None = None,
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
    grammar_name = str(grammar) if isinstance(grammar, Path) else "grammar"
    grammar_text = read_text(grammar, "invalid_grammar") if isinstance(grammar, Path) else grammar
    noises = [load_noises(Path(each)) for each in ([noise] if isinstance(noise, str | os.PathLike) else noise or ())]
    base = None if adapt is None else _base(adapt, recipe != AUTOMATIC or any((lexicon, visemes, landmarks)))
    named = base.recipe if base else None if recipe == AUTOMATIC else load_recipe(os.fspath(recipe))
    if base:
        grammar_text = base.grammar if grammar_text is None else grammar_text
        base.language(grammar_text, grammar_name)
        modality = modality or (base.modalities("av")[0] if len(base.scorers) == 1 else None)
        base.modalities(modality or "av")

    warnings: list[str] = []
    skipped: list[str] = []
    if not all(clip.words for clip in clips):
        clips, note, skipped = self_labelled(clips, grammar_text, progress)
        warnings.append(note)
    wanted = named or suited_recipe(clips)
    aligner = _aligner(wanted.changed({"sound": {"scorer": "own"}}), seed, lexicon, visemes, progress)
    if base:
        words = dict.fromkeys(word for clip in clips for word in clip.words)
        require_known_words(words, base.topology_for(words).word_numbers, data)
    else:
        check_grammar(grammar_text, grammar_name, clips, aligner, warnings)

    with one_native_thread():
        source = (
            base.mouth_source if base else mouth_source(aligner.recipe, clips, modality, mouth_only, landmarks, seed)
        )
        reading = ReadingSettings(modality, source, default_cache_folder() if cache is True else cache or None)
        aligner, examples = _usable_examples(clips, reading, aligner, skipped)
        clips = [example.clip for example in examples]
        seconds = sum(map(aligner.frame_count, examples)) / FRAME_RATE_HZ
        provenance = Provenance(data, len(clips), seconds, len({clip.speaker for clip in clips}), seed)
        grammar_text, choice = fitting_grammar(clips) if grammar_text is None else (grammar_text, "as given")
        choice = f'that of "{base.name}"' if base and grammar is None else choice
        if base:
            model = replace(adapted(base, aligner, examples, noises), grammar=grammar_text, provenance=provenance)
        else:
            check_grammar(grammar_text, grammar_name, clips, aligner, skipped)
            segmentation = aligner.segment(examples)
            blank = Model(
                aligner.recipe,
                grammar_text,
                mouth_only,
                segmentation.topology,
                {},
                {},
                provenance,
                source.aam,
                aligner.lexicon,
            )
            model = Fitter(aligner, examples, segmentation, noises).fit(blank)
            if wanted.sound.scorer == "english" and "audio" in model.scorers:
                model = paired(model)
                model.language()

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
    faceless = [example.clip for example in examples if "visual" in aligner.modalities and example.fault("visual")]
    warnings += [f'{clip.place}: "{clip.path}" shows no face for most of its length.' for clip in faceless]
    return Trained(load_model(out), choice, skipped, warnings)


def _base(name_or_path: PathLike, has_other_settings: bool) -> Model:
    base = find_model(os.fspath(name_or_path))
    if has_other_settings:
        raise SpeechreadError(
            "invalid_request", "An adapted model keeps its recipe, lexicon and landmarks; give none.", "adapt"
        )
    if is_letters(base.topology):
        raise SpeechreadError(
            "invalid_request", '"english" cannot be adapted. Train a model of your own instead.', "adapt"
        )
    return base


def _usable_examples(
    clips: Sequence[LabelledClip], reading: ReadingSettings, aligner: Aligner, skipped: list[str]
) -> tuple[Aligner, list[Example]]:
    """The aligner comes back knowing which tracks to learn. Each clip that is left out adds a message to `skipped`."""
    read, modalities, problems = read_examples(clips, reading, aligner.progress)
    aligner, examples = replace(aligner, modalities=modalities), []
    for example in read:
        if aligner.frame_count(example) < FEWEST_STATES * len(example.clip.words):
            problems.append(f'{example.clip.place}: "{example.clip.path}" is too short for its words.')
        else:
            examples.append(example)
    if 2 * len(examples) < len(clips):
        message = f"{len(problems)} of {len(clips)} clips cannot be used.\n" + "\n".join(problems[:5])
        raise SpeechreadError("invalid_manifest", message)
    skipped += problems
    return aligner, examples


def _check_request(out: Path, modality: str | None, seed: int) -> None:
    if out.is_dir():
        message = f'"{out}" is a folder; give the model a file name, such as "{out / "mine.speechread"}".'
        raise SpeechreadError("invalid_request", message, "out")
    if modality is not None and modality not in get_args(ModalityChoice):
        raise SpeechreadError("invalid_request", f'The modality "{modality}" is not av, audio or visual.', "modality")
    if seed < 0:
        raise SpeechreadError("invalid_request", f"The seed is {seed}; it must be 0 or more.", "seed")


def _aligner(
    recipe: Recipe,
    seed: int,
    lexicon: PathLike | None,
    visemes: PathLike | None,
    progress: Progress,
) -> Aligner:
    lip_method(recipe.lips.front_end)
    if (lexicon and recipe.hmm.units == "words") or (visemes and recipe.hmm.units != "visemes"):
        message = f'The recipe has hmm.units = "{recipe.hmm.units}", which has no use for that lexicon or viseme map.'
        raise SpeechreadError("invalid_request", message, "recipe")
    aligner = Aligner(recipe, (), seed, progress=progress)
    if lexicon:
        aligner = replace(aligner, lexicon=parse_lexicon(read_text(Path(lexicon), "invalid_request"), str(lexicon)))
    if visemes:
        aligner = replace(aligner, visemes=parse_visemes(read_text(Path(visemes), "invalid_request"), str(visemes)))
    return aligner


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
