"""Writing tables and plots into a page."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from speechread.evaluation.phones import NOTHING

Curves = Mapping[str, Mapping[Any, float]]


class Page:
    """Saved after every addition, so that a long run shows its results as they come."""

    def __init__(self, path: Path, title: str) -> None:
        self._path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"# {title}\n\nWritten by `python -m experiments`. [The papers](../papers.md) explains it.\n")

    def section(self, title: str, text: str) -> None:
        self._add(f"## {title}\n\n{text}")

    def paragraph(self, text: str) -> None:
        self._add(text)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str | float]]) -> None:
        cells = [[cell if isinstance(cell, str) else f"{cell:.1f}" for cell in row] for row in rows]
        self._add("\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells)))

    @contextmanager
    def figure(self, name: str, rows: int, columns: int, size: tuple[float, float]) -> Iterator[Any]:
        figure = Figure(size, layout="constrained")
        yield figure.subplots(rows, columns, squeeze=False).ravel()
        figure.savefig(self._path.with_name(f"{name}.png"), dpi=80)
        self._add(f"![{name}]({name}.png)")

    def _add(self, text: str) -> None:
        print(text, end="\n\n", flush=True)
        with self._path.open("a", encoding="utf-8") as file:
            file.write(f"\n{text}\n")


def plot(axes: Any, title: str, across: str, curves: Curves, up: str = "Word accuracy, %") -> None:
    """Points whose keys are text are spaced evenly."""
    for label, curve in curves.items():
        axes.plot(list(curve), list(curve.values()), marker="o", markersize=4, label=label)
    axes.set(title=title, xlabel=across, ylabel=up)
    axes.grid(alpha=0.3)
    if len(curves) > 1:
        axes.legend(fontsize=9)


def plot_confusions(axes: Any, title: str, confusions: Counter[tuple[str, str]], labels: Sequence[str]) -> None:
    order = [*labels, NOTHING]
    counts = np.array([[confusions[said, heard] for heard in order] for said in order])
    image = axes.imshow(100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), cmap="Blues", vmin=0, vmax=100)
    axes.set_xticks(range(len(order)), [*labels, "deleted"], rotation=90, fontsize=8)
    axes.set_yticks(range(len(order)), [*labels, "inserted"], fontsize=8)
    axes.set(title=title, xlabel="Heard", ylabel="Said")
    axes.figure.colorbar(image, shrink=0.6, label="% of the row")
