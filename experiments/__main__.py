"""python -m experiments DATA OUT [PART...]: the two papers' tables and figures, drawn again from real recordings."""

import argparse
from pathlib import Path

from experiments import integration, lda_paper
from experiments.aam_paper import Study
from experiments.lab import Lab, Task, clips_of
from experiments.report import Page
from speechread.corpus.grid import SLOTS, grammar
from speechread.parallel import one_native_thread

PARTS = ("recipes", "lda", "aam")
# dev.csv alone measures only to about two points, so the sweeps also test on the last of train.csv.
MOVED_TO_TEST = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds grid-s1/ and avletters/, each with train.csv and dev.csv")
    parser.add_argument("out", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)}; all by default")
    arguments = parser.parse_args()
    parts = arguments.parts or PARTS
    one_native_thread()

    train, dev = (clips_of(arguments.data / "grid-s1" / name) for name in ("train.csv", "dev.csv"))
    grid = Task(train, dev, grammar({word for slot in SLOTS.values() for word in slot.values()}))
    sweeps = Task(train[:-MOVED_TO_TEST], train[-MOVED_TO_TEST:] + dev, grid.grammar)
    if "recipes" in parts:
        lda_paper.recipes(Page(arguments.out / "recipes.md", "Results: recipes"), Lab(train), grid)
    lab = Lab(sweeps.train)
    if "lda" in parts:
        takes, last_take = (clips_of(arguments.data / "avletters" / name) for name in ("train.csv", "dev.csv"))
        letters = Task(takes, last_take, "\n".join(sorted({clip.words[0] for clip in takes})), mouth_only=True)
        page = Page(arguments.out / "lda.md", "Results: the LDA paper")
        lda_paper.table_1(page, lab, grid, letters)
        lda_paper.figure_2(page, lab, sweeps)
    if "aam" in parts:
        study = Study(Page(arguments.out / "aam.md", "Results: the AAM paper"), lab, sweeps)
        study.units_and_features()
        study.mixtures()
        study.weights()
        study.phones()
        integration.compare(study.page, lab, sweeps)


if __name__ == "__main__":
    main()
