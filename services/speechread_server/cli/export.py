"""speechread export."""

from pathlib import Path
from typing import Annotated

import typer

from speechread_server.cli.console import GrammarOption, ModelOption, ModelsOption, complain, remark, showing_progress


def export(
    clips: Annotated[list[Path], typer.Argument(help="Video or sound files, manifests or folders.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where each clip's .npz file goes.")],
    model: ModelOption = None,
    crop_size: Annotated[int, typer.Option(metavar="PIXELS", help="A side of the mouth crops, up to 128.")] = 96,
    square: Annotated[bool, typer.Option("--square", help="Crop a square region, with no squeezing.")] = False,
    landmarks: Annotated[bool, typer.Option(help="Finding them takes about half of the time.")] = True,
    grammar: GrammarOption = None,
    models: ModelsOption = None,
) -> None:
    """Write each clip's mouth crops, landmarks, features, state scores and times as NumPy arrays."""
    from speechread.exporting import files
    from speechread.recognizer import load

    with showing_progress() as progress:
        results = files.export(
            clips,
            load(model, models),
            out,
            crop_size=crop_size,
            square=square,
            landmarks=landmarks,
            grammar=grammar,
            progress=progress,
        )
    for result in results:
        if result.problem:
            complain(result.problem)
        else:
            print(f"Wrote {result.file} from {result.clip}")
        for warning in result.warnings:
            remark(f"{result.clip}: {warning}")
    if any(result.problem for result in results):
        raise typer.Exit(1)
