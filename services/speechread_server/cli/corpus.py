"""speechread corpus."""

from pathlib import Path
from typing import Annotated

import typer

from speechread_server.cli.console import Command, remark, showing_progress

app = typer.Typer(help="Turn public corpora into manifests.", no_args_is_help=True)


@app.command(cls=Command)
def grid(
    folder: Annotated[Path, typer.Argument(help="Holds the corpus as distributed: s1/, s2/ and so on.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where the manifests go. By default, FOLDER.")] = None,
    download: Annotated[
        list[int] | None, typer.Option(metavar="SPEAKER", min=1, max=34, help="Fetch this speaker first (0.4 GB).")
    ] = None,
    source: Annotated[str | None, typer.Option(metavar="URL", help="A mirror that holds s1.zip and the rest.")] = None,
) -> None:
    """Write manifests of the GRID corpus, split as the benchmarks split it, and its grammar."""
    from speechread.corpus.grid import CREDIT, ZENODO, download_speaker, write_manifests

    with showing_progress() as progress:
        for speaker in download or ():
            download_speaker(speaker, folder, source or ZENODO, progress)
    for path, clips in write_manifests(folder, out or folder).items():
        print(f"Wrote {path}: {clips} clip{'s' * (clips != 1)}.")
    remark(CREDIT)
