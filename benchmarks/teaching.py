"""Models made from few clips, with the default recipe. Each rate is followed by the share wrong and accepted."""

import statistics
import time

import httpx
import numpy as np

import speechread
from benchmarks.accuracy import DIGITS
from benchmarks.common import GRAMMAR, deployment, manifest_of, rates, scratch_folder, wrong_and_accepted
from speechread.corpus.manifest import read_manifest
from tests.support.media import ffmpeg
from tests.support.servers import eventually


def evaluated(train, test, **options):
    with scratch_folder() as folder:
        speechread.train(train, folder / "model", **options)
        return speechread.evaluate(manifest_of(folder / "test.csv", test), folder / "model")


def avletters(grid):
    first_two, third = (read_manifest(grid.parent / "avletters" / name) for name in ("train.csv", "dev.csv"))
    return first_two, third, sorted({clip.speaker for clip in third})


def of(clips, speaker, wanted=True):
    return [clip for clip in clips if (clip.speaker == speaker) == wanted]


def letter_accuracy(train, test):
    """The shares that are right, and wrong and accepted."""
    evaluation = evaluated(train, test, mouth_only=True)
    return evaluation.results[0].sentence_accuracy, wrong_and_accepted(evaluation.outcomes[0])


def means(rows):
    return np.mean(rows, axis=0).round(1).tolist()


def few_clips(grid):
    """train100.csv, with its sound and without."""
    for modality in (None, "visual"):
        with scratch_folder() as folder:
            speechread.train(grid / "train100.csv", folder / "model", grammar=GRAMMAR, modality=modality)
            print(modality or "av", rates(grid / "dev.csv", folder / "model"))


def letters(grid):
    """AVLetters: two takes to train and the third to test."""
    train, test, speakers = avletters(grid)
    print("Each speaker alone:", means([letter_accuracy(of(train, s), of(test, s)) for s in speakers]), flush=True)
    print("All speakers together:", means([letter_accuracy(train, test)]))


def new_faces(grid):
    """AVLetters: nine speakers to train and the tenth to test, with all three takes."""
    train, test, speakers = avletters(grid)
    each = [letter_accuracy(of(train + test, s, False), of(train + test, s)) for s in speakers]
    print(means(each), "and each speaker's share right:", [round(right) for right, _ in each])


def untaught(grid):
    """AVLetters, each speaker alone: every other letter is taught by two takes, and the third take of all is played."""
    train, test, speakers = avletters(grid)
    taught, outcomes = set("acegikmoqsuwy"), []
    for speaker in speakers:
        outcomes += evaluated(
            [clip for clip in of(train, speaker) if clip.words[0] in taught], of(test, speaker), mouth_only=True
        ).outcomes[0]
    right, others = (
        [each for each in outcomes if not each.errors],
        [each for each in outcomes if each.said[0] not in taught],
    )
    print(
        f"Accepted: {sum(each.accepted for each in right)} of {len(right)} right ones, {sum(each.accepted for each in others)} of {len(others)} untaught ones"
    )


def phrases(grid):
    """20 phrases of 3 takes through the routes that the page uses. Each take is a GRID clip, framed a little differently."""
    clips = read_manifest(grid / "train.csv")[:20]
    with (
        scratch_folder() as folder,
        deployment(False, models=folder / "models") as server,
        httpx.Client(base_url=server.url, timeout=60) as http,
    ):
        http.put("/v1/lessons/me", json={"voice": True, "phrases": [" ".join(clip.words) for clip in clips]})
        checks = []
        for shift in range(3):
            for clip in clips:
                take = ffmpeg(
                    "-i",
                    clip.path,
                    "-vf",
                    f"crop=350:280:{3 * shift}:{shift},scale=640:480,fps=30",
                    "-c:v",
                    "libvpx",
                    "-b:v",
                    "1.5M",
                    "-deadline",
                    "realtime",
                    folder / "take.webm",
                )
                answer = http.post(
                    "/v1/lessons/me/takes", data={"text": " ".join(clip.words)}, files={"file": take.read_bytes()}
                )
                checks.append((answer.elapsed.total_seconds(), bool(answer.json()["problems"])))
                http.post(f"/v1/lessons/me/takes/{answer.json()['id']}/keep")
        started, location = time.perf_counter(), http.post("/v1/lessons/me/trainings").headers["Location"]
        eventually(lambda: time.sleep(0.2) or http.get(location).json()["state"] in ("done", "failed"), 120)
        assert http.get(location).json()["model"], http.get(location).json()["error"]
        print(
            f"A check takes {1000 * statistics.median(seconds for seconds, _ in checks):.0f} ms; {sum(bad for _, bad in checks)} of 60 found a problem"
        )
        print(f"Training takes {time.perf_counter() - started:.1f} s")
        started = time.perf_counter()
        http.post("/v1/lessons/me/takes", data={"text": " ".join(clip.words)}, files={"file": take.read_bytes()})
        location = http.post("/v1/lessons/me/trainings").headers["Location"]
        eventually(lambda: time.sleep(0.05) or http.get(location).json()["model"])
        print(f"One more take is in use {time.perf_counter() - started:.1f} s after it is sent")
        # The first request loads the new version.
        for _ in range(2):
            answer = http.post("/v1/transcriptions", data={"model": "me"}, files={"file": take.read_bytes()})
        print(f"Reading that 3 s take takes {1000 * answer.elapsed.total_seconds():.0f} ms")


def hearing(grid):
    """A model's own sound against english, by the amount of data; clean, and in babble at 5 dB."""
    babble = {"noise": grid.parent / "noise" / "eval" / "babble.flac", "snr": [5], "modality": "audio"}
    digits, digit_tests = (read_manifest(grid.parent / "digits" / name) for name in ("train.csv", "dev.csv"))
    with scratch_folder() as folder:

        def both(test, model, **options):
            return rates(test, model, **options)["audio"], rates(test, model, **babble, **options)["audio"]

        print("GRID, english:", both(grid / "dev.csv", "english", grammar=GRAMMAR))
        speechread.train(grid / "train100.csv", folder / "model", grammar=GRAMMAR, modality="audio")
        print("GRID, 100 sentences:", both(grid / "dev.csv", folder / "model"))
        print("Digits, english:", both(grid.parent / "digits" / "dev.csv", "english", grammar=DIGITS))
        for takes in (1, 2, 3):
            each = []
            for speaker in sorted({clip.speaker for clip in digits}):
                speechread.train(
                    [
                        clip
                        for word in DIGITS.split()
                        for clip in [c for c in of(digits, speaker) if c.words == (word,)][:takes]
                    ],
                    folder / "model",
                )
                each.append(both(manifest_of(folder / "test.csv", of(digit_tests, speaker)), folder / "model"))
            print(
                f"Digits, {takes} of each from one speaker:",
                means(each),
            )


def adapting(grid):
    """grid-demo to another camera, from 10 training clips; and five speakers' digits to a sixth, from one take of each."""
    camera = (
        "-vf",
        "curves=all='0/0.2 0.45/0.25 0.6/0.75 1/1',scale=430:288,setsar=1",
        "-preset",
        "ultrafast",
        "-crf",
        20,
    )
    with scratch_folder() as folder:
        for name, count in (("train", 10), ("dev", 50)):
            rows = [
                f"{ffmpeg('-i', c.path, *camera, folder / c.path.name)},{' '.join(c.words)}"
                for c in read_manifest(grid / f"{name}.csv")[:count]
            ]
            (folder / f"{name}.csv").write_text("\n".join(["path,text", *rows]))
        speechread.train(folder / "train.csv", folder / "model", adapt="grid-demo")
        for model in ("grid-demo", folder / "model"):
            print("Before:" if model == "grid-demo" else "After:", rates(folder / "dev.csv", model, modality="visual"))
        train, test = (read_manifest(grid.parent / "digits" / name) for name in ("train.csv", "dev.csv"))
        each = []
        for speaker in sorted({clip.speaker for clip in train})[:3]:
            speechread.train(of(train, speaker, False), folder / "base")
            speechread.train(
                list({clip.words: clip for clip in of(train, speaker)}.values()),
                folder / "model",
                adapt=folder / "base",
            )
            each.append(
                [
                    rates(manifest_of(folder / "test.csv", of(test, speaker)), folder / name)["audio"]
                    for name in ("base", "model")
                ]
            )
        print(
            "Digits, before and after, mean of three speakers:",
            means(each),
        )


def untranscribed(grid):
    """train.csv without its transcripts, and with them."""
    for with_text in (False, True):
        with scratch_folder() as folder:
            trained = speechread.train(
                manifest_of(folder / "train.csv", read_manifest(grid / "train.csv"), with_text),
                folder / "model",
                grammar=GRAMMAR,
            )
            print(
                "With" if with_text else "Without",
                rates(grid / "dev.csv", folder / "model"),
                *trained.warnings[:1],
                flush=True,
            )
