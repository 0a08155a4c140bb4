"""Potamianos and Graf: Table 1 and Figure 2."""

from typing import Any

from experiments.lab import Clips, Heard, Lab, Task, recipe_of
from experiments.report import Page, plot
from speechread.corpus.grid import SLOTS

PAPER_LDA = {"stack": 5, "ahead": 2, "dimensions": 18}
# The paper's settings for each column of its Table 1, and its word accuracies there.
METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "DWT": ("dwt", {}),
    "PCA": ("pca", {"ahead": 1}),
    "LDA": ("lda", PAPER_LDA),
}
PUBLISHED = {
    "One speaker, digits": (92.4, 92.2, 95.7),
    "One speaker, letters": (57.4, 52.9, 65.3),
    "Multi-speaker letters": (29.6, 31.3, 36.5),
    "Speaker-independent letters": (19.6, 18.9, 20.0),
}
RECIPES = ("lda", "lda-mmi", "dwt", "pca", "pca32", "dct", "aam", "aam-viseme")
DIGITS, LETTERS = set(SLOTS["digit"].values()), set(SLOTS["letter"].values())
FOLDS = 5


def recipes(page: Page, lab: Lab, grid: Task) -> None:
    page.section(
        "The papers' recipes",
        "Each recipe is trained on GRID's `train.csv`, and reads `dev.csv` by the lips alone. Figures are percentages. A string is a whole sentence.",
    )
    results = {name: lab.test(grid, lab.model(grid, recipe_of(name))) for name in RECIPES}
    page.table(
        ["Recipe", "Word error rate", "String accuracy", "Digit accuracy", "Letter accuracy"],
        [
            (f"`{name}`", 100 - r.word_accuracy, r.string_accuracy, r.accuracy_of(DIGITS), r.accuracy_of(LETTERS))
            for name, r in results.items()
        ],
    )


def table_1(page: Page, lab: Lab, grid: Task, letters: Task) -> None:
    page.section(
        "Table 1",
        "Each method reads the lips alone, with the paper's numbers of pictures and features. Figures are the percentage of words that are right.",
    )

    def tested(task: Task) -> list[Heard]:
        recipes = (recipe_of(name, lips={**lips, "jittered_copies": 0}) for name, lips in METHODS.values())
        return [lab.test(task, lab.model(task, recipe)) for recipe in recipes]

    def of_speakers(speakers: set[str]) -> Clips:
        return tuple(clip for clip in letters.train + letters.test if clip.speaker in speakers)

    single, everyone = tested(grid), sorted({clip.speaker for clip in letters.train})
    groups = [set(everyone[fold::FOLDS]) for fold in range(FOLDS)]
    folds = [
        tested(Task(of_speakers(set(everyone) - group), of_speakers(group), letters.grammar, True)) for group in groups
    ]
    strangers = [Heard([pair for heard in column for pair in heard.pairs]) for column in zip(*folds, strict=True)]
    page.table(
        ["Task", *METHODS],
        [
            ["One speaker, digits (GRID)", *(heard.accuracy_of(DIGITS) for heard in single)],
            ["One speaker, letters (GRID)", *(heard.accuracy_of(LETTERS) for heard in single)],
            ["Multi-speaker letters (AVLetters)", *(heard.word_accuracy for heard in tested(letters))],
            ["Speaker-independent letters (AVLetters)", *(heard.word_accuracy for heard in strangers)],
            ["One speaker, all words (GRID)", *(heard.word_accuracy for heard in single)],
            ["One speaker, whole strings (GRID)", *(heard.string_accuracy for heard in single)],
        ],
    )
    page.paragraph("The paper's own figures, on its own corpora, are these:")
    page.table(["Task", *METHODS], [[task, *figures] for task, figures in PUBLISHED.items()])


def figure_2(page: Page, lab: Lab, grid: Task) -> None:
    page.section("Figure 2", f"Lips alone on GRID: {len(grid.train)} sentences to train, {len(grid.test)} to test.")

    def accuracy(name: str, stack: int, **lips: int) -> float:
        settings = {"dimensions": 18, "stack": stack, "ahead": (stack - 1) // 2, "jittered_copies": 0, **lips}
        return lab.test(grid, lab.model(grid, recipe_of(name, lips=settings))).word_accuracy

    sizes = {
        f"{name.upper()}, K = {stack}": {size: accuracy(name, stack, dimensions=size) for size in (3, 6, 10, 18, 30)}
        for name, stack in (("dwt", 1), ("pca", 3), ("lda", 3))
    }
    stacks = {str(stack): accuracy("lda", stack) for stack in range(1, 6)}
    reduced = {str(size): accuracy("lda", 2, pca_first=size) for size in (18, 32, 64, 128, 256)} | {
        "no PCA": stacks["2"]
    }
    classes = {str(count): accuracy("lda", 3, classes_per_word=count) for count in (1, 2, 3, 5)} | {
        "every state": stacks["3"]
    }
    with page.figure("figure-2", 2, 2, (10, 7)) as axes:
        plot(axes[0], "(a) Static features", "J", sizes)
        plot(axes[1], "(b) Stacked frames (LDA, J = 18)", "K", {"": stacks})
        plot(axes[2], "(c) PCA before LDA (K = 2, J = 18)", "Dimensions after PCA", {"": reduced})
        plot(axes[3], "(d) LDA's classes (K = 3, J = 18)", "Classes for each word", {"": classes})
