"""speechread align."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from speechread_server.cli.console import Modality, ModelOption, ModelsOption


def align(
    clip: Path,
    text: Annotated[str | None, typer.Option(help="What is said. By default, the .txt file beside the clip.")] = None,
    model: ModelOption = None,
    modality: Modality = "av",
    format: Literal["json", "textgrid"] = "json",
    models: ModelsOption = None,
) -> None:
    """Print when each word of a known text is said, and each phone if the model has phones."""
    import msgspec

    from speechread.formats import textgrid
    from speechread.recognizer import load
    from speechread.text_files import read_text

    said = read_text(clip.with_suffix(".txt"), "invalid_request") if text is None else text
    aligned = load(model, models).align(clip, said, modality=modality)
    print(textgrid(aligned) if format == "textgrid" else msgspec.json.encode(aligned).decode() + "\n", end="")
