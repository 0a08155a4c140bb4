"""The AAM paper: word against subword models, mixtures, the weight sweep, and phones against visemes."""

from dataclasses import dataclass, replace
from itertools import chain, product
from typing import Any

from experiments.lab import BOTH, LIPS, SOUND, Lab, Task, evidence, heard, recipe_of
from experiments.report import Page, plot, plot_confusions
from speechread.decoding.forced import force
from speechread.evaluation.phones import PhoneRecognizer, pair_grammar
from speechread.language.grammar import compile_grammar
from speechread.language.pronunciations import ENGLISH_VISEMES, parse_visemes
from speechread.model.model import Model
from speechread.recipe import Recipe

# Their phones all occur in other words too.
HELD_OUT = {"b", "d", "e", "k", "p", "t", "v", "nine"}
FEATURES: dict[str, tuple[str, dict[str, Any]]] = {
    "DCT": ("dct", {}),
    "PCA scores": ("pca32", {}),
    "c of the face": ("aam", {"region": "aam-face"}),
    "c of the lips": ("aam", {}),
}
SNRS_DB = (None, 5.0, 0.0, -5.0)
VISEMES = parse_visemes(ENGLISH_VISEMES, "English")
PHONE_PENALTY = 10.0
# Its accuracy and correct for vowels, consonants and all.
PUBLISHED = {
    ("Sound", "phones", "open"): (82.9, 82.9, 72.4, 75.4, 77.7, 79.3),
    ("Lips", "phones", "open"): (67.8, 68.4, 11.9, 21.6, 40.7, 45.7),
    ("Lips", "phones", "closed"): (65.5, 66.2, 37.5, 45.9, 52.9, 57.1),
    ("Lips", "visemes", "open"): (75.9, 75.9, 47.7, 57.9, 62.5, 67.4),
    ("Lips", "visemes", "closed"): (78.2, 78.6, 63.3, 68.4, 71.6, 74.1),
}


def recipe_for(units: str, feature: str = "c of the lips", mixtures: int | None = None) -> Recipe:
    """As in the paper, nothing is augmented, and words have 4 mixtures."""
    name, mouth = FEATURES[feature]
    hmm = {"mixtures": mixtures or 4} if units == "words" else {"mixtures": mixtures or 12, "baum_welch_rounds": 3}
    settings = {"units": units, "frames_per_mixture": 20, **hmm}
    return recipe_of(name, mouth=mouth, lips={"jittered_copies": 0}, sound={"noisy_copies": 0}, hmm=settings)


@dataclass
class Study:
    page: Page
    lab: Lab
    grid: Task

    def __post_init__(self) -> None:
        without = tuple(clip for clip in self.grid.train if not HELD_OUT & set(clip.words))
        self.tasks = {
            "closed": replace(self.grid, train=self.grid.train[: len(without)]),
            "open": replace(self.grid, train=without),
        }
        self.conditions = [("words", "closed")] + [(units, v) for units in ("phones", "visemes") for v in self.tasks]
        self.models: dict[tuple[str, str], Model] = {
            (units, vocabulary): self.lab.model(self.tasks[vocabulary], recipe_for(units), BOTH)
            for units, vocabulary in self.conditions
        }

    def units_and_features(self) -> None:
        self.page.section(
            "Word against subword models (Figure 4)",
            f"{len(self.tasks['open'].train)} sentences to train and {len(self.grid.test)} to test. An open vocabulary never "
            f"had these words in training: {', '.join(sorted(HELD_OUT))}. Figures are the percentage of words that are right.",
        )
        of_all: list[list[str | float]] = []
        of_held_out: list[list[str | float]] = []
        for feature in ("Sound", *FEATURES):
            results = []
            for units, vocabulary in self.conditions:
                task, model = self.tasks[vocabulary], self.models[units, vocabulary]
                if feature not in ("Sound", "c of the lips"):
                    model = self.lab.model(task, recipe_for(units, feature))
                results.append(self.lab.test(task, model, SOUND if feature == "Sound" else LIPS))
            # Visemes are for the lips alone.
            shown, blanks = (results[:3], ["–"] * 2) if feature == "Sound" else (results, [])
            of_all.append([feature, *(result.word_accuracy for result in shown), *blanks])
            of_held_out.append([feature, *(f"{result.accuracy_of(HELD_OUT):.0f}" for result in shown), *blanks])
        header = ["Features", *(f"{units.capitalize()}, {v}" for units, v in self.conditions)]
        self.page.table(header, of_all)
        self.page.paragraph("The same, for only the words that an open vocabulary never had:")
        self.page.table(header, of_held_out)

    def mixtures(self) -> None:
        self.page.section("Number of mixtures (Figures 5 and 6)", "Monophone models on c of the lips.")
        results = {
            vocabulary: {
                str(count): self.lab.test(task, self.lab.model(task, recipe_for("phones", mixtures=count)))
                for count in (1, 2, 4, 8, 16, 32)
            }
            for vocabulary, task in self.tasks.items()
        }
        with self.page.figure("mixtures", 1, 2, (10, 3.6)) as axes:
            plot(
                axes[0],
                "All words",
                "Mixtures",
                {v: {n: r.word_accuracy for n, r in row.items()} for v, row in results.items()},
            )
            held = {v: {n: r.accuracy_of(HELD_OUT) for n, r in row.items()} for v, row in results.items()}
            plot(axes[1], "The words that the open vocabulary never had", "Mixtures", held)

    def weights(self) -> None:
        self.page.section(
            "The weight sweep (Figures 7 and 10)",
            "White noise. The sound is trained clean, as in the paper, but for the last panel, which is the recipe "
            "lda. Both tracks find the utterance's bounds at every weight.",
        )
        models = {f"{units.capitalize()}, {vocabulary}": model for (units, vocabulary), model in self.models.items()}
        models["Recipe lda"] = self.lab.model(self.tasks["closed"], recipe_of("lda"), BOTH)
        with self.page.figure("weights", 2, 3, (13, 7)) as panels:
            for axes, (title, model) in zip(panels, models.items(), strict=True):
                curves = {}
                for snr in SNRS_DB:
                    found = evidence(model, self.lab.tracks(self.grid, model, BOTH, snr))
                    curve = {step / 10: heard(self.grid, found, 1 - step / 10).word_accuracy for step in range(11)}
                    curves["clean" if snr is None else f"{snr:g} dB"] = curve
                plot(axes, title, "Weight of the lips, 1 − α", curves)
                axes.set_ylim(0, 102)

    def phones(self) -> None:
        self.page.section(
            "Phones against visemes (Tables 1 and 2, Figures 8, 9 and 11)",
            "The model writes any string of phones whose neighbouring pairs occur in the transcripts. Figures are percentages. Correct is the share of phones that were found, and accuracy also takes off those that were added.",
        )
        recognizers = {key: self._recognise_phones(*key) for key in PUBLISHED}
        rows: list[list[str | float]] = []
        for key, recognizer in recognizers.items():
            vowels, consonants = _vowels_and_consonants(recognizer)
            ours = [
                figure
                for group in (vowels, consonants, vowels + consonants)
                for figure in recognizer.correct_and_accuracy(group)[::-1]
            ]
            rows.append([", ".join(key), *ours])
        header = [
            "",
            *(f"{group} {kind}" for group in ("Vowel", "Consonant", "All") for kind in ("accuracy", "correct")),
        ]
        self.page.table(header, rows)
        self.page.paragraph("The paper's own figures, on its own corpora, are these:")
        self.page.table(header, [[", ".join(key), *figures] for key, figures in PUBLISHED.items()])
        with self.page.figure("confusions", 1, 3, (17, 5.4)) as panels:
            for axes, key in zip(panels, (key for key in recognizers if key[2] == "open"), strict=True):
                vowels, consonants = _vowels_and_consonants(recognizers[key])
                plot_confusions(axes, ", ".join(key), recognizers[key].confusions, vowels + consonants)

    def _recognise_phones(self, track: str, units: str, vocabulary: str) -> PhoneRecognizer:
        model = self.models[units, vocabulary]
        topology = model.lexicon.topology(compile_grammar(model.grammar).words)
        labels = {phone: VISEMES[phone] if units == "visemes" else phone for phone in topology.units}
        ways = {
            word: [[labels[topology.units[unit]] for unit in topology.entries[entry].units] for entry in entries]
            for word, entries in topology.word_numbers.items()
        }
        # All the training sentences count, so the held-out words' pairs are allowed too.
        sentences = [
            list(chain(*said)) for clip in self.grid.train for said in product(*map(ways.__getitem__, clip.words))
        ]
        recognizer = PhoneRecognizer(topology, labels, pair_grammar(sentences), PHONE_PENALTY)
        for clip, tracks in zip(
            self.grid.test, self.lab.tracks(self.grid, model, SOUND if track == "Sound" else LIPS), strict=True
        ):
            forced = force(model, tracks, clip.words)
            assert forced is not None
            recognizer.add(forced)
        return recognizer


def _vowels_and_consonants(recognizer: PhoneRecognizer) -> tuple[list[str], list[str]]:
    """In the order of the viseme map, so that phones which look alike are neighbours."""
    phones = [phone for phone in VISEMES if phone in recognizer.labels]
    vowels = {recognizer.labels[phone] for phone in phones if phone[0] in "AEIOU"}
    labels = list(dict.fromkeys(recognizer.labels[phone] for phone in phones))
    return [label for label in labels if label in vowels], [label for label in labels if label not in vowels]
