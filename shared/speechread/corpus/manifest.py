"""Labelled clips, from a table or from the way a folder is laid out."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import time, timedelta
from pathlib import Path

from speechread.atomic_files import write_output
from speechread.errors import SpeechreadError
from speechread.language.words import split_words
from speechread.media.clip import WHOLE_CLIP, Excerpt
from speechread.text_files import read_text

COLUMNS = ("path", "text", "speaker", "audio", "start", "end")
SEPARATORS = ",;\t|"
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
TABLE_SUFFIXES = {".csv", ".tsv", *WORKBOOK_SUFFIXES}
MEDIA_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".3gp", ".wmv", ".flv"),
    *(".wav", ".flac", ".mp3", ".m4a", ".aac", ".ogg", ".opus", ".aif", ".aiff", ".caf", ".amr", ".wma"),
}
FORMULA = tuple("=+-@")
HEADER_SEARCH_ROWS = 50
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d*[.,]?\d+(?:e[-+]?\d+)?|\d+\.)\s*s?", re.IGNORECASE)

Row = tuple[str, str, *tuple[str | float, ...]]
Rows = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class LabelledClip:
    path: Path
    words: tuple[str, ...]
    place: str
    """Where it was listed, for messages: "clips.csv, row 12"."""
    speaker: str = ""
    audio: Path | None = None
    """A separate sound file that starts with the video."""
    excerpt: Excerpt = WHOLE_CLIP


def read_manifest(path: Path, needs_text: bool = True) -> list[LabelledClip]:
    """Without `needs_text`, the clips may have no text at all. If only some have none, that is taken for a mistake."""
    clips = list(_from_folder(path) if path.is_dir() else _from_table(path))
    if not clips:
        raise SpeechreadError("invalid_manifest", f"{path} lists no clips.")
    if needs_text or any(clip.words for clip in clips):
        for clip in (clip for clip in clips if not clip.words):
            advice = (
                f'put it in "{clip.path.stem}.txt" beside the clip'
                if path.is_dir()
                else 'fill in its cell in the column "text"'
            )
            raise _error(clip.place, f'"{clip.path}" has no transcript: {advice}')
    return clips


def write_manifest(path: Path, rows: Sequence[Row]) -> None:
    write_output(path, manifest_text(rows).encode(), "out")


def manifest_text(rows: Sequence[Row]) -> str:
    """Each row has a path, a text, and as many more of COLUMNS as the others."""
    table = io.StringIO()
    # A spreadsheet would run a cell that starts like a formula. Neither guard changes what is read back.
    safe = (("./" * path.startswith(FORMULA) + path, spreadsheet_text(text), *rest) for path, text, *rest in rows)
    csv.writer(table, lineterminator="\n").writerows([COLUMNS[: len(rows[0]) if rows else 2], *safe])
    return table.getvalue()


def spreadsheet_text(cell: str) -> str:
    """With the mark that keeps a spreadsheet from running it as a formula, if it needs one."""
    return "'" * cell.lstrip().startswith(FORMULA) + cell


def _from_folder(folder: Path) -> Iterator[LabelledClip]:
    files = [p for p in sorted(folder.rglob("*")) if not any(part[0] == "." for part in p.relative_to(folder).parts)]
    transcripts = {path.with_suffix(""): path for path in files if path.suffix.lower() == ".txt"}
    clips = [path for path in files if path.suffix.lower() in MEDIA_SUFFIXES]
    # Where some clips have transcripts, subfolders are speakers or sessions, and their names are no phrases.
    by_subfolder = not any(path.with_suffix("") in transcripts for path in clips)
    for path in clips:
        if transcript := transcripts.get(path.with_suffix("")):
            text = read_text(transcript, "invalid_manifest")
        elif by_subfolder and path.parent != folder:
            text = path.relative_to(folder).parts[0]
        else:
            text = ""
        yield LabelledClip(path, _words(text, str(folder), path), str(folder))


def _from_table(path: Path) -> Iterator[LabelledClip]:
    columns, rows = _find_table(path)
    width = max(index for index, name in enumerate(columns) if name) + 1
    for number, cells in rows:
        cells = [cell.strip() for cell in cells]
        filled = [cell for cell in cells if cell]
        if not filled or _names(cells) == columns or (len(filled) == 1 and filled[0].startswith("#")):
            continue
        place = f"{path.name}, row {number}"
        # An open quote swallows the rows below it, which would then be taken for words.
        if any(
            suffix in cell.lower().partition("\n")[2] for cell in filled if "\n" in cell for suffix in MEDIA_SUFFIXES
        ):
            raise _error(place, "a quote is left open")
        if any(cells[width:]):
            if columns[width - 1] != "text":
                raise _error(place, "it has more cells than the header; put a text with commas in it in quotes")
            cells[width - 1 :] = [" ".join(cells[width - 1 :])]
        row = {name: cell for name, cell in zip(columns, cells, strict=False) if cell}
        if "path" not in row:
            raise _error(place, "the path is empty")
        start, end = _seconds(row, "start", place, 0.0), _seconds(row, "end", place, WHOLE_CLIP.end)
        if end <= start:
            raise _error(place, f"the end ({end:g} s) is not after the start ({start:g} s)")
        clip = _resolve(row["path"], path, place)
        audio = _resolve(row["audio"], path, place) if "audio" in row else None
        words = _words(row.get("text", ""), place, Path(row["path"]))
        yield LabelledClip(clip, words, place, row.get("speaker", ""), audio, Excerpt(start, end))


def _find_table(path: Path) -> tuple[list[str], Rows]:
    """The header and the rows under it, in whichever sheet or with whichever separator has a header."""
    for rows in _sheets(path) if path.suffix.lower() in WORKBOOK_SUFFIXES else _parses(path):
        for index, (number, cells) in enumerate(rows[:HEADER_SEARCH_ROWS]):
            columns = _names(cells)
            # A column of another name may be the text, so only a table with none can do without.
            if "path" in columns and ("text" in columns or set(columns) <= {*COLUMNS, ""}):
                if repeated := [name for name in COLUMNS if columns.count(name) > 1]:
                    raise _error(f"{path.name}, row {number}", f'there are two "{repeated[0]}" columns')
                return columns, rows[index + 1 :]
    raise _error(str(path), 'there is no header row with the columns "path" and "text"')


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().strip("\ufeff").lower() for cell in cells]


def _parses(path: Path) -> Iterator[Rows]:
    text = read_text(path, "invalid_manifest")
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            rows = list(enumerate(reader, start=1))
        except csv.Error as error:
            raise _error(f"{path.name}, row {reader.line_num}", f"{error}; is a quote left open?") from None
        yield rows


def _sheets(path: Path) -> Iterator[Rows]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_path(path)
        for name in workbook.sheet_names:
            rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            yield [(number, [_cell_text(cell) for cell in row]) for number, row in enumerate(rows, start=1)]
    except (CalamineError, OSError) as error:
        raise _error(str(path), f"the workbook cannot be read ({error})") from None


def _cell_text(cell: object) -> str:
    if isinstance(cell, time):
        return cell.isoformat()
    if isinstance(cell, timedelta):
        return str(cell.total_seconds())
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _resolve(typed: str, manifest: Path, place: str) -> Path:
    if "\0" in typed:
        raise _error(place, "the path holds a zero byte")
    path = Path(typed.replace("\\", "/"))
    return path.expanduser() if typed.startswith("~/") else manifest.parent / path


def _words(text: str, place: str, clip: Path) -> tuple[str, ...]:
    if not (words := split_words(text)) and text.strip():
        raise _error(place, f'the text for "{clip}" has no words')
    return tuple(words)


def _seconds(row: dict[str, str], column: str, place: str, default: float) -> float:
    if column not in row:
        return default
    if not (match := _TIME.fullmatch(row[column])):
        raise _error(place, f'the {column} "{row[column]}" is not a time; write seconds (83.5) or 1:23.5')
    hours, minutes, seconds = match.groups("0")
    return float(hours) * 3600 + float(minutes) * 60 + float(seconds.replace(",", "."))


def _error(place: str, cause: str) -> SpeechreadError:
    return SpeechreadError("invalid_manifest", f"{place}: {cause}.")
