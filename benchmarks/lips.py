"""Matching lips to sound: the figures in docs/lips-match.md, each on speakers that its networks never saw."""

import csv
import io
import statistics
import time
import zlib
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

import speechread
from benchmarks.cameras import VARIANTS, write_variant
from benchmarks.common import GRAMMAR, dev_clips, milliseconds, scratch_folder
from speechread.blocks import FRAME_RATE_HZ, TrackReport
from speechread.corpus.manifest import read_manifest
from speechread.evidence import Seen
from speechread.folders import cache_folder
from speechread.fusion.assembly import transcript_of
from speechread.media.clip import Clip
from speechread.media.noise import excerpt_of, mix
from speechread.media.sound import SAMPLE_RATE_HZ, load_sound
from speechread.parallel import one_native_thread
from speechread.pretrained.english import CtcScorer
from speechread.recognizer import Recognizer
from speechread.synchrony.network import BUNDLED, SynchronyModel
from speechread.tracks import lip_track, mouth_track, picture_track
from speechread.training.synchrony.train import train_synchrony
from tests.support import scenes
from tests.support.scenes import Scene

FOLDS = ({"s2", "s31", "s8", "s17", "s23"}, {"s4", "s30", "s32", "s14", "s24", "s26"})
LAG_SECONDS = 0.2


@dataclass(frozen=True)
class _Remembering(CtcScorer):
    """The same sound goes with many pictures, and hearing it is by far the dearest step."""

    def log_scores(self, features, speech):
        return self._once((features.samples.tobytes(), None), partial(super().log_scores, features, speech))

    def second_opinion(self, features, regret):
        return self._once((features.samples.tobytes(), regret), partial(super().second_opinion, features, regret))

    @staticmethod
    def _once(key, hear, heard={}):  # noqa: B006
        if key not in heard:
            heard.pop(next(iter(heard))) if len(heard) > 200 else None
            heard[key] = hear()
        return None if heard[key] is None else heard[key].copy()


def _english(networks=None, **changes):
    return Recognizer(
        replace(speechread.load("english").model, scorers={"audio": _Remembering()}, synchrony=networks, **changes)
    )


def _strangers(grid):
    clips = [clip for name in ("grid-more", "grid-others") for clip in read_manifest(grid.parent / name / "all.csv")]
    return list({clip.path.stem: clip for clip in reversed(clips)}.values())[::-1]


@cache
def _folds(grid):
    """Each fold's recognizer and its held-out clips. The networks are kept in the cache folder until the bundled ones change."""
    strangers, folds = _strangers(grid), []
    for number, speakers in enumerate(FOLDS):
        if not (
            path := cache_folder() / f"synchrony-{zlib.crc32(BUNDLED.read_bytes()):08x}-fold-{number}.safetensors"
        ).exists():
            clips = [*read_manifest(grid / "train.csv"), *(clip for clip in strangers if clip.speaker not in speakers)]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(
                train_synchrony(clips, [grid.parent / "noise" / "train", grid.parent / "lombard"]).encoded()
            )
        folds.append(
            (
                _english(SynchronyModel.decoded(path.read_bytes())),
                [clip for clip in strangers if clip.speaker in speakers],
            )
        )
    return folds


def _seen(recognizer, content):
    with Clip(io.BytesIO(content), "clip") as clip:
        return list(recognizer.track("visual", clip))


def _utterances(recognizer, samples, picture, grammar, require_lips):
    sound = recognizer.model.sound_front_end().feed(samples, last=True)
    tracks = {"audio": iter([sound, TrackReport(True, len(sound) / FRAME_RATE_HZ, 1.0)])} | (
        {"visual": iter(picture)} if picture else {}
    )
    options = recognizer.options("av" if picture else "audio", grammar, None, require_lips=require_lips)
    with one_native_thread():
        return transcript_of(recognizer.decode(tracks, options), "clip", "", options).utterances


def _heard(recognizer, samples, picture=None, grammar=GRAMMAR):
    """What is accepted: with `require_lips` if there is a picture's track, and otherwise by the sound alone."""
    return [each for each in _utterances(recognizer, samples, picture, grammar, bool(picture)) if each.accepted]


def _late(samples):
    return np.pad(samples, (round(LAG_SECONDS * SAMPLE_RATE_HZ), 0), "reflect")


def _in_babble(grid, samples):
    return mix(
        samples,
        excerpt_of(_babble(grid), len(samples), np.random.default_rng(len(samples) + int(1e4 * samples.std()))),
        5,
    )


@cache
def _babble(grid):
    return load_sound(grid.parent / "noise" / "eval" / "babble.flac")


class _Tally:
    def __init__(self):
        self._passed, self._tried = Counter(), Counter()

    def add(self, name, passed):
        self._passed[name] += bool(passed)
        self._tried[name] += 1

    def print(self):
        for name, tried in self._tried.items():
            print(f"{name}: {100 * self._passed[name] / tried:.1f}% ({self._passed[name]} of {tried})", flush=True)


def _try_faces(tally, condition, recognizer, samples, own, others, grammar=GRAMMAR):
    """Counts only sounds that are accepted with no picture. `others` holds lists of tracks, by what they show."""
    if alone := [each.text for each in _heard(recognizer, samples, grammar=grammar)]:
        tally.add(
            f"{condition}, own face, still accepted",
            [each.text for each in _heard(recognizer, samples, own, grammar)] == alone,
        )
        for kind, pictures in others.items():
            for picture in pictures:
                tally.add(f"{condition}, {kind}, accepted", _heard(recognizer, samples, picture, grammar))


def _rivals(clip, clips, seen, count=3):
    """Faces that say something else. Most of a speaker's sentences here begin with the same three words."""
    others = [clips[n] for n in np.random.default_rng(clips.index(clip)).permutation(len(clips))]
    shared = {other: sum(map(str.__eq__, other.words, clip.words, strict=True)) for other in others}
    return {
        "face says another sentence": [seen[other] for other in others if shared[other] < len(clip.words) / 2][:count],
        "face says half the same words or more": [
            seen[other]
            for other in others
            if len(clip.words) / 2 <= shared[other] < len(clip.words) and other.speaker == clip.speaker
        ][:count],
    }


def _at_rest(recognizer, path):
    scene = Scene.of(path)
    return [_seen(recognizer, scene.resting(len(scene.pictures) + 10, at_end).encoded()) for at_end in (False, True)]


def lips_match(grid):
    """With require_lips: how many commands are still accepted, and how many that the face in view did not say."""
    tally = _Tally()
    for recognizer, clips in _folds(grid):
        seen = {clip: _seen(recognizer, clip.path.read_bytes()) for clip in clips}
        for clip in clips:
            others = _rivals(clip, clips, seen, 4) | {"face rests": _at_rest(recognizer, clip.path)}
            clean = load_sound(clip.path)
            sounds = {"quiet": clean, "babble": _in_babble(grid, clean)}
            sounds |= {f"{name}, sound late": _late(samples) for name, samples in sounds.items()}
            for number, (name, samples) in enumerate(sounds.items()):
                # Each condition takes the next face of each kind.
                faces = {kind: [each[number % len(each)]] for kind, each in others.items() if each}
                _try_faces(tally, name, recognizer, samples, seen[clip], faces)
    tally.print()


def lips_cameras(grid):
    """The same for every eighth clip of the first fold, as other cameras and microphones would have recorded it."""
    tally, pooled = _Tally(), _Tally()
    with scratch_folder() as folder:
        for recognizer, clips in _folds(grid)[:1]:
            for name in (name for name, variant in VARIANTS.items() if variant.leaves == "av"):
                copies = read_manifest(write_variant(name, clips[::8], folder))
                seen = {copy: _seen(recognizer, copy.path.read_bytes()) for copy in copies}
                for clip, copy in zip(clips[::8], copies, strict=True):
                    samples = load_sound(
                        (clip if VARIANTS[name].sound == "anull" and not VARIANTS[name].options else copy).path
                    )
                    _try_faces(tally, name, recognizer, samples, seen[copy], {})
                    _try_faces(pooled, "all", recognizer, samples, seen[copy], _rivals(copy, copies, seen, 1))
    tally.print()
    pooled.print()


def lips_names(grid):
    """The same for single names, in a hand-held close-up of a mouth, with the bundled networks."""
    tally, recognizer = _Tally(), _english(mouth_only=True)
    for sitting in "ab":
        clips = read_manifest(grid.parent / "names" / f"{sitting}.csv")[::4]
        seen = {clip: _seen(recognizer, clip.path.read_bytes()) for clip in clips}
        grammar = "\n".join(sorted({clip.words[0] for clip in clips}))
        for clip in clips:
            others = {
                "face says another name": _rivals(clip, clips, seen, 2)["face says another sentence"],
                "face rests": _at_rest(recognizer, clip.path)[:1],
            }
            _try_faces(tally, "names", recognizer, load_sound(clip.path), seen[clip], others, grammar)
    tally.print()


def lips_bystanders(grid):
    """Errors, which are commands missed plus commands wrongly accepted, when someone off camera is as loud."""
    with (grid.parent / "grid-more" / "word-times.csv").open() as file:
        rows = list(csv.DictReader(file))
    third_word_ends = {row["clip"]: float(row["end"]) for row in rows[2::6]}
    counts = {}
    for recognizer, clips in _folds(grid):
        for number, clip in enumerate(clips[::2]):
            scene, said = Scene.of(clip.path), " ".join(clip.words)
            before, after = (load_sound(each.path) for each in dev_clips(grid)[2 * number :][:2])
            cases = {
                f"commands {gap} s before and after": scenes.between_bystanders(scene, before, after, gap)
                for gap in (0.6, 0.15)
            }
            if clip.path.stem in third_word_ends:
                words = scenes.words_as_loud(before, scene.samples)[: SAMPLE_RATE_HZ * 4 // 5]
                cases["0.8 s of talk in a pause"] = scenes.interrupted(scene, third_word_ends[clip.path.stem], words)
            answers = {"no bystander": _heard(recognizer, scene.samples)}
            if clip.path.stem in third_word_ends:
                # Cutting a fluent sentence in two damages the words at the cut, whoever speaks between them.
                halting = scenes.interrupted(scene, third_word_ends[clip.path.stem], 0 * words)
                answers["the same pause with no bystander"] = _heard(recognizer, halting.samples)
            for name, case in cases.items():
                picture = _seen(recognizer, case.encoded())
                answers[f"{name}, sound alone"] = _heard(recognizer, case.samples)
                answers[f"{name}, require_lips"] = _heard(recognizer, case.samples, picture)
                answers[f"{name}, require_lips, sound late"] = _heard(recognizer, _late(case.samples), picture)
            for name, accepted in answers.items():
                texts = [each.text for each in accepted]
                counts.setdefault(name, Counter()).update(
                    clips=1, missed=int(said not in texts), wrong=len(texts) - (said in texts)
                )
    for name, count in counts.items():
        print(f"{name}: {count['missed']} missed and {count['wrong']} wrongly accepted, in {count['clips']} clips")


def lips_two_faces(grid):
    """Two faces side by side take turns: the utterances that go to the right one."""
    tally = _Tally()
    for recognizer, clips in _folds(grid):
        for pair in zip(clips[: len(clips) // 2], clips[::-1], strict=False):
            left, right = (Scene.of(clip.path) for clip in pair)
            if left.pictures.shape[1:] != right.pictures.shape[1:]:
                continue
            scene = scenes.taking_turns(left, right)
            with Clip(io.BytesIO(scene.encoded()), "clip") as media:
                picture = list(
                    lip_track(picture_track(media, recognizer.model, outlines=True), recognizer.model.lip_front_end())
                )
            outlines = next(item.faces for item in picture if isinstance(item, Seen) and item.faces)
            is_right = {number: outline.points[0][0] > 0.5 for number, outline in outlines.items()}
            for name, samples in (
                ("quiet", scene.samples),
                ("babble", _in_babble(grid, scene.samples)),
                ("sound late", _late(scene.samples)),
            ):
                for each in _utterances(recognizer, samples, picture, GRAMMAR, require_lips=False):
                    if each.words:
                        tally.add(
                            name,
                            is_right.get(each.face) == (each.start + each.end > 2 * len(left.pictures) / scenes.RATE),
                        )
    tally.print()


def lips_cost(grid):
    """CPU that matching adds to a 3 s clip, beyond tracking."""
    recognizer, costs = _english(), {}
    model, grammar = recognizer.model, GRAMMAR.read_text()

    def track(content):
        with Clip(io.BytesIO(content), "clip") as clip:
            list(mouth_track(clip, model.mouth_source))

    with one_native_thread():
        for clip in dev_clips(grid)[:30]:
            content, samples = clip.path.read_bytes(), load_sound(clip.path)
            decode = partial(_utterances, recognizer, samples, grammar=grammar)
            picture = _seen(recognizer, content)
            actions = {
                "tracking": partial(track, content),
                "tracking and motion": partial(_seen, recognizer, content),
                "search": partial(decode, None, require_lips=False),
            }
            actions |= {
                "search and match": partial(decode, picture, require_lips=False),
                "search, match and gate": partial(decode, picture, require_lips=True),
            }
            for name, action in actions.items():
                costs.setdefault(name, []).append(min(milliseconds(action, time.process_time) for _ in range(5)))
    for name, each in costs.items():
        print(f"{name}: {statistics.median(each):.1f} ms")
