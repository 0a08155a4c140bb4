"""speechread inspect."""

from pathlib import Path
from typing import Annotated

import typer

from speechread.errors import SpeechreadError
from speechread_server.cli.console import ModelOption, ModelsOption, remark, showing_progress


def inspect(
    clips: Annotated[list[Path] | None, typer.Argument(help="Clips to draw the tracked lips on.")] = None,
    model: ModelOption = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the pictures go.")] = Path("inspection"),
    models: ModelsOption = None,
) -> None:
    """Describe a model, and draw what it has learnt about lips and what it sees in clips."""
    import cv2
    import msgspec

    from speechread.atomic_files import write_atomically
    from speechread.inspection import draw_tracking, learnt_pictures
    from speechread.store.models import find_model

    found = find_model(model, models)
    about = {"name": found.name, "version": found.version, "words": found.lexicon.words}
    provenance = msgspec.structs.asdict(found.provenance)
    del provenance["clip_digests"], provenance["speaker_digests"]
    print(msgspec.json.encode(about | {"provenance": provenance, "recipe": found.recipe}).decode())
    if found.provenance.word_error_rates or found.provenance.cross_validation:
        remark('These figures were stored at training, and "speechread evaluate" gives today\'s.')
        remark('"word_error_rates" counts wrong words, and "cross_validation" counts wholly right clips.')
    try:
        for name, picture in learnt_pictures(found).items():
            write_atomically(out / name, cv2.imencode(".png", picture)[1].tobytes())
            print(f"Wrote {out / name}")
        for clip in clips or ():
            out.mkdir(parents=True, exist_ok=True)
            with showing_progress() as progress:
                draw_tracking(found.mouth_source, clip, target := out / f"{clip.stem}-tracked.mp4", progress)
            print(f"Wrote {target}")
    except OSError as error:
        raise SpeechreadError("invalid_request", f'"{out}" cannot be written to: {error.strerror}.', "out") from None
