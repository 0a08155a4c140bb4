"""Results as text: a transcript as JSON or subtitles, and an alignment as a Praat TextGrid."""

import html
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from speechread.options import LEAST_LIPS_MATCH
from speechread.transcript import Aligned, Interval, Transcript, Utterance, Word

Format = Literal["text", "json", "srt", "vtt"]
VTT_HEADER = "WEBVTT\n\n"
# A cue has at most two lines, of about this length.
LINE_CHARACTERS, LONGEST_CUE_SECONDS = 42, 7.0


def formatted(transcript: Transcript, format: Format) -> str:
    """Ends with a line break, unless it is an SRT file with no cues."""
    if format == "text":
        return transcript.text + "\n"
    if format == "json":
        return msgspec.json.encode(transcript).decode() + "\n"
    subtitles = Subtitles(format, names_faces=transcript.faces > 1)
    return subtitles.header + "".join(map(subtitles.cues, transcript.utterances))


class Subtitles:
    """Writes cues utterance by utterance. Like a transcript's text, they hold only what was accepted."""

    def __init__(self, format: Literal["srt", "vtt"], names_faces: bool = False) -> None:
        """Even without `names_faces`, cues name their speakers once a second face has come up."""
        self._is_srt, self._names_faces = format == "srt", names_faces
        self._count = 0
        self.header = "" if self._is_srt else VTT_HEADER

    def cues(self, utterance: Utterance) -> str:
        self._names_faces |= bool(utterance.face)
        is_seen = utterance.face is not None and (
            utterance.lips_match is None or utterance.lips_match >= LEAST_LIPS_MATCH
        )
        label = f"Face {utterance.face}: " if self._is_srt else f"<v Face {utterance.face}>"
        speaker = label if self._names_faces and is_seen else ""
        cues = []
        for start, end, text in _pieces(utterance.words) if utterance.accepted else ():
            self._count += 1
            times = f"{self._clock(start)} --> {self._clock(end)}"
            # SRT has no escapes, and its players take "<" for the start of a tag.
            text = text.replace("<", "＜") if self._is_srt else html.escape(text, False)
            cues.append(f"{self._count}\n" * self._is_srt + f"{times}\n{speaker}{text}\n\n")
        return "".join(cues)

    def _clock(self, seconds: float) -> str:
        whole, milliseconds = divmod(round(seconds * 1000), 1000)
        return (
            f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{',' if self._is_srt else '.'}{milliseconds:03}"
        )


def _pieces(words: Sequence[Word]) -> Iterator[tuple[float, float, str]]:
    """Too much for one cue is parted at the longest pause near its middle."""
    text, start, end = " ".join(word.word for word in words), words[0].start, words[-1].end
    if len(words) == 1 or (len(text) <= 2 * LINE_CHARACTERS and end - start <= LONGEST_CUE_SECONDS):
        spaces = [at for at, character in enumerate(text) if character == " "]
        if spaces and len(text) > LINE_CHARACTERS:
            middle = min(spaces, key=lambda at: abs(2 * at - len(text)))
            text = f"{text[:middle]}\n{text[middle + 1 :]}"
        yield start, end, text
        return
    places = range(max(len(words) // 4, 1), len(words) - max(len(words) // 4, 1) + 1)
    cut = max(places, key=lambda at: (round(words[at].start - words[at - 1].end, 1), -abs(2 * at - len(words))))
    yield from _pieces(words[:cut])
    yield from _pieces(words[cut:])


def textgrid(aligned: Aligned) -> str:
    tiers = {name: tier for name, tier in (("words", aligned.words), ("phones", aligned.phones)) if tier}
    bounds = ["xmin = 0", f"xmax = {aligned.duration}"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *bounds]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, tier) in enumerate(tiers.items(), start=1):
        intervals = list(_without_gaps(tier, aligned.duration))
        body = ['class = "IntervalTier"', f'name = "{name}"', *bounds, f"intervals: size = {len(intervals)}"]
        for index, interval in enumerate(intervals, start=1):
            label = interval.label.replace('"', '""')
            body += [f"intervals [{index}]:", f"    xmin = {interval.start}", f"    xmax = {interval.end}"]
            body.append(f'    text = "{label}"')
        lines += [f"    item [{number}]:", *(f"        {line}" for line in body)]
    return "\n".join(lines) + "\n"


def _without_gaps(tier: Sequence[Interval], duration: float) -> Iterator[Interval]:
    reached = 0.0
    for interval in (*tier, Interval("", duration, duration)):
        if interval.start > reached:
            yield Interval("", reached, interval.start)
        if interval.end > interval.start:
            yield interval
        reached = interval.end
