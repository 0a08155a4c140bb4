"""An alignment as a Praat TextGrid, in its long text format."""

from collections.abc import Iterator, Sequence

from speechread.transcript import Aligned, Interval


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
