"""speechread train."""

from pathlib import Path
from typing import Annotated

import typer

from speechread.transcript import CHOICE_NOUNS
from speechread_server.cli.console import GrammarOption, ManifestArgument, Modality, complain, remark, showing_progress


def train(
    manifest: ManifestArgument,
    out: Annotated[Path, typer.Option(metavar="PATH", help="The model file to write, such as mine.speechread.")],
    grammar: GrammarOption = None,
    recipe: Annotated[str, typer.Option(metavar="NAME|FILE", help="auto suits the number of clips.")] = "auto",
    modality: Annotated[Modality | None, typer.Option(help="By default, the tracks that the clips have.")] = None,
    mouth_only: Annotated[bool, typer.Option("--mouth-only", help="The clips show a mouth, not a face.")] = False,
    noise: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="Recordings of noise to train with. May be repeated.")
    ] = None,
    lexicon: Annotated[Path | None, typer.Option(metavar="FILE", help="Pronunciations, if not English.")] = None,
    visemes: Annotated[Path | None, typer.Option(metavar="FILE", help="Which phones look alike.")] = None,
    landmarks: Annotated[Path | None, typer.Option(metavar="DIR", help="Images with .pts files, for an AAM.")] = None,
    adapt: Annotated[
        str | None, typer.Option(metavar="NAME|PATH", help="Adapt this model to the clips' person or camera.")
    ] = None,
    measure_on: Annotated[
        Path | None, typer.Option(metavar="MANIFEST", help="Other clips, whose error rates the model records.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    cache: Annotated[bool, typer.Option(help="Keep mouth crops and sound on disk for the next training.")] = True,
) -> None:
    """Train a model on clips and their transcripts."""
    from speechread.training import train as training

    with showing_progress() as progress:
        trained = training.train(
            manifest,
            out,
            grammar=grammar,
            recipe=recipe,
            modality=modality,
            mouth_only=mouth_only,
            noise=noise,
            lexicon=lexicon,
            visemes=visemes,
            landmarks=landmarks,
            adapt=adapt,
            measure_on=measure_on,
            seed=seed,
            cache=cache,
            progress=progress,
        )
    model = trained.model
    words = len(model.lexicon.words)
    tracks = " and ".join(CHOICE_NOUNS[name] for name in model.modalities("av"))
    print(f"Wrote {out}: {words} words, learnt from the {tracks} of {model.provenance.clips} clips.")
    print(f"Grammar: {trained.grammar_choice}.")
    if checked := model.provenance.cross_validation:
        shares = ", ".join(f"{CHOICE_NOUNS[name]} {share:.0f}%" for name, share in checked.accuracy.items())
        print(f"Wholly right, of {checked.clips} clips that drafts of the model had not seen: {shares}.")
        print(checked.measured_on)
        if checked.look_alikes:
            print("These look alike:", "; ".join(f'"{one}" and "{other}"' for one, other in checked.look_alikes))
        if checked.needs_takes:
            print("Another take would help:", ", ".join(f'"{phrase}"' for phrase in checked.needs_takes))
    for name, rate in model.provenance.word_error_rates.items():
        print(f"Word error rate on {model.provenance.measured_on}, {CHOICE_NOUNS[name]}: {rate:.1f}%")
    for warning in trained.warnings:
        remark(warning)
    for problem in trained.skipped:
        complain(f"left out: {problem}")
    if trained.skipped:
        raise typer.Exit(1)
