"""speechread align."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from speechread_server.cli.console import Modality, ModelOption, ModelsOption, remark

# Most single wrong words score below this, and few right ones.
DOUBTFUL_WORD_SCORE = 0.7


def align(
    clip: Path,
    text: Annotated[str | None, typer.Option(help="What is said. By default, the .txt file beside the clip.")] = None,
    model: ModelOption = None,
    modality: Modality = "av",
    min_score: Annotated[
        float | None, typer.Option(min=0, max=1, show_default="0.8", help="A text that fits worse is refused.")
    ] = None,
    format: Literal["json", "textgrid"] = "json",
    models: ModelsOption = None,
) -> None:
    """Print when each word of a known text is said, and each phone if the model has phones."""
    import msgspec

    from speechread.decoding.forced import DEFAULT_MIN_SCORE
    from speechread.formats import textgrid
    from speechread.recognizer import load
    from speechread.text_files import read_text

    said = read_text(clip.with_suffix(".txt"), "invalid_request") if text is None else text
    least = DEFAULT_MIN_SCORE if min_score is None else min_score
    aligned = load(model, models).align(clip, said, modality=modality, min_score=least)
    for word, score in zip(aligned.words, aligned.word_scores, strict=True):
        if score < DOUBTFUL_WORD_SCORE:
            remark(f'Warning: "{word.label}" at {word.start:.2f} s fits badly (score {score:g}).')
    print(textgrid(aligned) if format == "textgrid" else msgspec.json.encode(aligned).decode() + "\n", end="")
