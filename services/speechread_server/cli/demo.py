"""speechread demo."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from speechread_server.cli.console import showing_progress
from speechread_server.cli.tables import table

TRAINING_CLIPS, TEST_CLIPS = 60, 30
SNRS_DB = (20.0, 0.0, -10.0, -20.0)


def demo(
    keep: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the clips and the model here.")] = None,
) -> None:
    """Train on a synthetic talker, and show what the lips add in noise. Needs no camera, corpus or download."""
    import speechread
    from speechread.synthetic.corpus import GRAMMAR, write_corpus

    print("This talker is synthetic: a drawn face with a made-up voice. Its figures say nothing about real people.\n")
    with tempfile.TemporaryDirectory() as scratch, showing_progress() as progress:
        folder = keep or Path(scratch)
        training = write_corpus(folder, "train", TRAINING_CLIPS, seed=1, progress=progress)
        test = write_corpus(folder, "test", TEST_CLIPS, seed=2, progress=progress)
        model = folder / "synthetic.speechread"
        speechread.train(training, model, grammar=GRAMMAR, cache=False, progress=progress)
        evaluation = speechread.evaluate(test, model, noise="white", snr=SNRS_DB, progress=progress)
    print(f"Trained on {TRAINING_CLIPS} clips. On {TEST_CLIPS} new ones, with white noise at each ratio:\n")
    print(table(evaluation))
    if keep:
        print(f"\nTry: speechread transcribe {keep / 'test' / '000.mp4'} --model {model} --format json")
