"""The model english, with no training: how often it is right, what it refuses, and what it costs."""

import io
import json
import random
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from rapidfuzz.distance import Levenshtein
from scipy.io import wavfile

import speechread
from benchmarks.accuracy import DIGITS
from benchmarks.common import GRAMMAR, cpu_seconds, deployment, megabytes, percentiles, scratch_folder, word_times
from benchmarks.contenders import megabytes as own_megabytes
from benchmarks.contenders import ours, timed, whisper
from benchmarks.live import SESSIONS, play, timed_pieces
from benchmarks.peers import contender, whisper_small
from speechread.corpus.manifest import read_manifest
from speechread.decoding.graphs import decoding_graph
from speechread.language.pronunciations import _english_lines
from speechread.media.noise import excerpt_of
from speechread.media.sound import SAMPLE_RATE_HZ, load_sound
from speechread.parallel import map_in_processes
from tests.support.media import ffmpeg

HOUSEHOLD = """yes
no
stop
go
help
cancel
next
turn (on | off) the [kitchen] light
(lock | unlock) the [front] door
set a timer for {1..120:minutes} minutes
i am (cold | hot | tired)
call (anna | the doctor)
"""


def _hear(request):
    clip, grammar = request
    return speechread.load("english").transcribe(clip, grammar=grammar)


def _accepted(transcript):
    return [each for each in transcript.utterances if each.accepted]


def _share(flags):
    flags = list(flags)
    return f"{100 * np.mean(flags):.1f}% ({sum(flags)} of {len(flags)})"


def english(grid):
    """Word error rates, and the clips that were accepted rightly and wrongly."""
    data = grid.parent
    babble = {"noise": data / "noise" / "eval" / "babble.flac", "snr": [5]}
    for manifest, options in (
        *((name, {"grammar": GRAMMAR}) for name in ("lombard/all", "grid-others/all", "grid-more/all", "grid-s1/dev")),
        ("digits/dev", {"grammar": DIGITS}),
        ("librispeech/all", {}),
        ("librispeech/all", babble),
    ):
        evaluation = speechread.evaluate(data / f"{manifest}.csv", "english", **options)
        (result,), (outcomes,) = evaluation.results, evaluation.outcomes
        texts = ([word.word for u in each.utterances if u.accepted for word in u.words] for each in outcomes)
        errors = sum(map(Levenshtein.distance, texts, (each.said for each in outcomes), strict=True))
        print(
            f"{manifest}{' in babble' * ('snr' in options)}: {result.word_error_rate:.1f},",
            f"and {100 * errors / result.words:.1f} in the accepted text;",
            f"right and accepted {_share(each.accepted and not each.errors for each in outcomes)};",
            f"wrong and accepted {_share(each.accepted and each.errors > 0 for each in outcomes)};",
            f"calibration error {result.calibration_error:.2f}",
        )


def orders(grid):
    """Every slot right. The ratio to the kitchen compares the loudest frames of 2,048 samples, as Picovoice's does."""
    folder = grid.parent / "orders"
    slots, kitchen = json.loads((folder / "slots.json").read_bytes()), load_sound(folder / "kitchen.flac")

    def loudest(samples):
        return np.square(samples[: len(samples) // 2048 * 2048].reshape(-1, 2048)).sum(axis=1).max()

    def in_kitchen(name):
        speech = load_sound(folder / name)
        noise = excerpt_of(kitchen, len(speech), np.random.default_rng(zlib.crc32(name.encode())))
        mixed = speech + noise * np.sqrt(loudest(speech) / loudest(noise) / 10**0.6)
        wavfile.write(file := io.BytesIO(), SAMPLE_RATE_HZ, (mixed / max(1, np.abs(mixed).max())).astype("f"))
        return file.getvalue()

    for condition, make in (("clean", folder.joinpath), ("kitchen at 6 dB", in_kitchen)):
        heard = list(map_in_processes(_hear, [(make(name), folder.with_suffix(".jsgf")) for name in slots]))
        pairs = [([u.slots for u in _accepted(each)], [said]) for each, said in zip(heard, slots.values(), strict=True)]
        print(f"{condition}: right and accepted {_share(found == said for found, said in pairs)};", end=" ")
        print(f"wrong and accepted {_share(found not in (said, []) for found, said in pairs)}")


def near_misses(grid):
    """Each clip under a grammar of its own sentence alone, and of that sentence with one word changed."""
    chance = random.Random(1)
    for manifest, step in (("lombard/all", 2), ("grid-more/all", 1), ("grid-s1/dev", 2), ("digits/dev", 3)):
        clips = read_manifest(grid.parent / f"{manifest}.csv")
        others = read_manifest(grid / "train.csv") if len(clips[0].words) > 1 else clips

        def changed(words, others=others):
            place = chance.randrange(len(words))
            other = chance.choice(sorted({clip.words[place] for clip in others} - {words[place]}))
            return *words[:place], other, *words[place + 1 :]

        for name, listed in (("right", tuple), ("near misses", changed)):
            requests = [(clip.path, " ".join(listed(clip.words))) for clip in clips[::step]]
            print(f"{manifest}, {name}: {_share(bool(each.text) for each in map_in_processes(_hear, requests))}")


def large_grammars(grid):
    """Lombard GRID among 5,000 more phrases, and the digits 1 to 9 among all numbers to 99,999."""
    chance, model = random.Random(1), speechread.load("english").model
    words = chance.sample([word for word in _english_lines() if word.isalpha()], 1500)
    sentences = {clip.path: " ".join(clip.words) for clip in read_manifest(grid.parent / "lombard" / "all.csv")[::2]}
    crowd = [" ".join(chance.sample(words, chance.randint(2, 6))) for _ in range(5000)]
    clips = read_manifest(grid.parent / "digits" / "dev.csv")
    digits = {clip.path: str(value) for clip in clips if (value := DIGITS.split().index(clip.words[0]))}
    for name, said, grammar in (
        ("their own sentences", sentences, "\n".join(sentences.values())),
        ("5,000 more", sentences, "\n".join([*sentences.values(), *crowd])),
        ("1 to 9", digits, "{1..9}"),
        ("1 to 99,999", digits, "{1..99999}"),
    ):
        started = time.process_time()
        decoding_graph(model.compiled_grammar(grammar), model.lexicon, 0.0)
        print(f"{name}: compiled in {time.process_time() - started:.2f} s;", end=" ")
        texts = [each.text for each in map_in_processes(_hear, [(path, grammar) for path in said])]
        pairs = list(zip(texts, said.values(), strict=True))
        print(f"right and accepted {_share(a == b for a, b in pairs)};", end=" ")
        print(f"wrong and accepted {_share(a not in (b, '') for a, b in pairs)}")


def other_speech(grid):
    """Read sentences and coffee orders, under a list of household commands."""
    paths = [path for name in ("librispeech", "orders") for path in sorted((grid.parent / name / "clips").iterdir())]
    heard = list(map_in_processes(_hear, [(path, HOUSEHOLD) for path in paths]))
    accepted = [each.text for transcript in heard for each in _accepted(transcript)]
    print(f"Accepted in {sum(each.duration for each in heard) / 60:.0f} minutes: {accepted}")


def english_cost(grid):
    """On one core, from the file to the words, beside faster-whisper small."""
    data = grid.parent
    for name, paths, grammar in (
        ("Lombard GRID", sorted((data / "lombard" / "clips").iterdir())[::10], GRAMMAR),
        ("orders", sorted((data / "orders" / "clips").iterdir())[::10], data / "orders.jsgf"),
        ("LibriSpeech", sorted((data / "librispeech" / "clips").iterdir())[::5], None),
    ):
        seconds = np.mean([len(load_sound(path)) for path in paths]) / SAMPLE_RATE_HZ
        systems = {"english": partial(ours, "english", grammar=grammar), "whisper": partial(whisper, whisper_small())}
        for system, make in systems.items() if grammar else list(systems.items())[:1]:
            with contender(make, paths[0]) as pool:
                cost, memory = pool.submit(timed, paths).result()[0], pool.submit(own_megabytes).result()
            print(f"{name}, {system}: {cost:.0f} ms a clip, {cost / 1000 / seconds:.3f} s a second, {memory:.0f} MB")


def english_streams(grid):
    """Four sessions at once, each with a command every 3 s. Speech ends where the corpus's own timings say."""
    clips, times = read_manifest(grid / "dev.csv")[:40], word_times(grid)
    groups = [clips[number::SESSIONS] for number in range(SESSIONS)]
    with scratch_folder() as folder:
        talks = []
        for group in groups:
            samples = np.concatenate([np.resize(load_sound(clip.path), 3 * SAMPLE_RATE_HZ) for clip in group])
            wavfile.write(folder / "talk.wav", SAMPLE_RATE_HZ, samples)
            talks.append(timed_pieces(ffmpeg("-i", folder / "talk.wav", "-live", 1, folder / "talk.webm")))
    with deployment(with_redis=False) as server, ThreadPoolExecutor(SESSIONS) as pool:

        def delays(number):
            time.sleep(3 * number / SESSIONS)
            heard, _ = play(server.url, talks[number], "english", grammar=GRAMMAR.read_text())
            finals = [(when, message["utterance"]) for when, message in heard if message["type"] == "final"]
            ends = [3 * place + times[clip.path.stem][-1][1] for place, clip in enumerate(groups[number])]
            return [1000 * (next(when for when, each in finals if each["end"] > end - 0.6) - end) for end in ends]

        play(server.url, talks[0][:150], "english", grammar=GRAMMAR.read_text())
        before = cpu_seconds(server)
        together = [delay for each in pool.map(delays, range(SESSIONS)) for delay in each]
        print(f"Final after speech ends, in ms: {percentiles(together)}, slowest {max(together):.0f}")
        print(f"{(cpu_seconds(server) - before) / 3 / len(clips):.2f} s of CPU a second, {megabytes(server):.0f} MB")
