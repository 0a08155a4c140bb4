"""Real people's repeated takes of a list of phrases: how often they are read rightly, and what is accepted."""

import statistics
from collections import Counter, defaultdict
from dataclasses import replace

import speechread
from benchmarks.common import scratch_folder
from speechread.corpus.manifest import read_manifest
from speechread.fusion.assembly import transcript_of
from speechread.hmm.topology import untaught_words
from speechread.media.clip import Clip, Excerpt
from speechread.options import Options
from speechread.recognizer import Recognizer
from speechread.training.dataset import ReadOptions, read_dataset
from speechread.training.updating import updated


def takes(clips):
    """Each clip with its number among the takes of its phrase."""
    seen = Counter()
    return [(clip, seen.update([clip.words]) or seen[clip.words]) for clip in clips]


def first(clips, count, wanted=True):
    return [clip for clip, take in takes(clips) if (take <= count) == wanted]


def real_sets(grid):
    """Each one's kind and clips, those of its other day, and whether they show a mouth alone."""
    f01, f04, a, b = (
        read_manifest(grid.parent / name) for name in ("miracl/f01.csv", "miracl/f04.csv", "names/a.csv", "names/b.csv")
    )
    return [("miracl", f01, [], False), ("miracl", f04, [], False), ("names", a, b, True), ("names", b, a, True)]


def near_miss_set(grid):
    """The 24 commonest beginnings of three words, ten takes each; and whole sentences that begin with them."""
    clips, recognizer = read_manifest(grid / "train.csv"), speechread.load("grid-demo")
    phrases = {phrase for phrase, _ in Counter(clip.words[:3] for clip in clips).most_common(24)}
    chosen = [clip for clip in clips if clip.words[:3] in phrases]

    def cut(clip):
        end = recognizer.align(clip.path, " ".join(clip.words)).words[2].end
        return replace(clip, words=clip.words[:3], excerpt=Excerpt(0, end + 0.02))

    return first(list(map(cut, chosen)), 10), chosen[-100:]


class Tally:
    def __init__(self):
        self.rows = defaultdict(lambda: defaultdict(list))

    def add(self, row, model, clips, modality):
        recognizer, taught = Recognizer(model), set(model.grammar.splitlines())
        for clip in clips:
            with clip.path.open("rb") as file, clip.path.open("rb") as again:
                tracks = {
                    name: recognizer.track(name, Clip(each, "clip", clip.excerpt))
                    for name, each in zip(model.modalities(modality), (file, again), strict=False)
                }
                events = recognizer.decode(tracks, Options(modality))
                utterances = [each for each in transcript_of(events, "clip", "", Options()).utterances if each.text]
            said, own = " ".join(clip.words), self.rows[row]
            accepted = [utterance.text for utterance in utterances if utterance.accepted]
            if said not in taught:
                own["untaught accepted"].append(bool(accepted))
                continue
            own["right"].append([utterance.text for utterance in utterances] == [said])
            own["in three"].append(any(one.text == said for each in utterances for one in each.alternatives[:3]))
            own["rightly accepted"].append(accepted == [said])
            own["wrongly accepted"].append(any(text != said for text in accepted))

    def show(self):
        for row, own in self.rows.items():
            print(f"{row}:", ", ".join(f"{name} {100 * statistics.mean(each):.1f}" for name, each in own.items()))


def taught(clips, mouth_only, **options):
    with scratch_folder() as folder:
        return speechread.train(clips, folder / "model", mouth_only=mouth_only, **options).model


def three_takes(grid):
    """By lips, from the first three takes of 20 phrases. In %."""
    tally = Tally()
    for name, clips, other_day, mouth_only in real_sets(grid):
        model = taught(first(clips, 3), mouth_only, modality="visual")
        tally.add(name, model, first(clips, 3, False), "visual")
        if other_day:
            tally.add("other day", model, other_day, "visual")
            read = read_dataset("", first(other_day, 1), ReadOptions("visual", model.mouth_source, None))
            tally.add("one take from it, at once", updated(model, read), first(other_day, 1, False), "visual")
            model = taught(first(clips, 3) + first(other_day, 1), mouth_only, modality="visual")
            tally.add("one take from it, trained again", model, first(other_day, 1, False), "visual")
            model = taught(first(clips, 3), mouth_only)
            for row, test in (("taught aloud", first(clips, 3, False)), ("taught aloud, other day", other_day)):
                for modality in ("visual", "av"):
                    tally.add(f"{row}, {modality}", model, test, modality)
    tally.show()


def half_taught(grid):
    """Every other phrase is taught by its first three takes, and then the rest instead. In %."""
    tally, (cut, sentences) = Tally(), near_miss_set(grid)
    for name, clips, _, mouth_only in [*real_sets(grid), ("GRID", cut, [], False)]:
        phrases, test = sorted({clip.words for clip in clips}), first(clips, 3, False)
        for half in (phrases[::2], phrases[1::2]):
            for modality in ("visual", "av")[: 1 if name == "miracl" else 2]:
                model = taught([c for c in first(clips, 3) if c.words in half], mouth_only, modality=modality)
                tally.add(f"{name}, {modality}", model, test, modality)
                if name == "GRID":
                    tally.add(f"with three more words, {modality}", model, sentences, modality)
    tally.show()


def little_data(grid):
    """By lips, on miracl and names: one take of ten phrases, three takes of two, and a take of each untaught one. In %."""
    tally = Tally()
    for _, clips, _, mouth_only in real_sets(grid):
        phrases, test = sorted({clip.words for clip in clips}), first(clips, 3, False)
        half = [clip for clip in first(clips, 3) if clip.words in phrases[::2]]
        marked = [
            replace(clip, words=untaught_words(number))
            for number, clip in enumerate(first(clips, 1))
            if clip.words in phrases[1::2]
        ]
        for row, own in {
            "one take": first(half, 1),
            "two takes": first(half, 2),
            "two phrases": [clip for clip in half if clip.words in phrases[:4]],
            "none of these": half + marked,
        }.items():
            grammar = "\n".join({" ".join(clip.words) for clip in own if clip not in marked})
            tally.add(row, taught(own, mouth_only, modality="visual", grammar=grammar), test, "visual")
    tally.show()
