"""grid-demo in noise, on other devices and with what it should refuse."""

from itertools import chain

import numpy as np

import speechread
from benchmarks.cameras import VARIANTS, write_variant
from benchmarks.common import GRAMMAR, dev_clips, joined, manifest_of, rates, scratch_folder, wrong_and_accepted
from speechread.corpus.manifest import read_manifest
from speechread.evaluation.results import compare
from speechread.media.noise import excerpt_of, mix
from speechread.media.sound import SAMPLE_RATE_HZ, load_sound
from tests.support.media import ffmpeg, wav

DIGITS = "zero\none\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine"


def accepted_of_right(outcomes):
    return 100 * np.mean([each.accepted for each in outcomes if not each.errors])


def noise(grid):
    """Sound, lips and both. The last figure is above 0 if both are significantly worse than either alone."""
    data = grid.parent
    with scratch_folder() as folder:
        (folder / "talker.wav").write_bytes(
            wav(np.concatenate([load_sound(clip.path) for clip in read_manifest(data / "grid-others" / "all.csv")]) / 2)
        )
        conditions = [
            (None, []),
            (data / "noise/eval/babble.flac", [10, 0, -5, -10, -15]),
            (data / "noise/eval/factory1.flac", [0, -10, -15]),
        ]
        for source, ratios in [*conditions, ("white", [0]), (folder / "talker.wav", [0])]:
            evaluation = speechread.evaluate(grid / "dev.csv", "grid-demo", noise=source, snr=ratios)
            for first in range(0, len(evaluation.results), 3):
                (sound, lips, both), (*alone, fused) = (
                    evaluation.results[first : first + 3],
                    evaluation.outcomes[first : first + 3],
                )
                print(
                    f"{getattr(source, 'stem', source)} {both.noise}: {sound.word_error_rate:.1f} {lips.word_error_rate:.1f} {both.word_error_rate:.1f};"
                    f" both: {accepted_of_right(fused):.0f}% of right ones accepted, calibration error {both.calibration_error:.3f},"
                    f" wrong and accepted {[round(wrong_and_accepted(each)) for each in (*alone, fused)]},"
                    f" AUROC {both.auroc or np.nan:.2f}; {max(compare(fused, '', each).interval[0] for each in alone):+.1f}"
                )
        long = joined([clip.path for clip in dev_clips(grid)], folder / "long.mkv", "-crf", 18, "-c:a", "flac")
        (folder / "long.csv").write_text(
            f"path,text\n{long},{' '.join(word for clip in dev_clips(grid) for word in clip.words)}\n"
        )
        print(
            "One long recording in babble at 0 dB:",
            rates(folder / "long.csv", "grid-demo", modality="av", noise=conditions[1][0], snr=[0]),
        )


def variants(grid, count=30):
    """The first dev clips, saved again as other cameras and microphones would have recorded them."""
    clips = dev_clips(grid)[:count]
    with scratch_folder() as folder:
        varied = (write_variant(name, clips, folder) for name in VARIANTS)
        for manifest in chain([manifest_of(folder / "plain.csv", clips)], varied):
            evaluation = speechread.evaluate(manifest, "grid-demo")
            _, lips, both = evaluation.results
            wrong = sum(each.accepted for each in evaluation.outcomes[-1] if each.errors)
            print(
                f"{manifest.stem}: both {both.word_error_rate:.1f} ({both.accepted:.0f}% accepted, {wrong} wrongly), lips {lips.word_error_rate:.1f}"
            )


def rejection(grid):
    """What grid-demo accepts that it should not."""
    data, recognizer, random = grid.parent, speechread.load("grid-demo"), np.random.default_rng(0)

    def accepted(clips, **options):
        return f"{sum(bool(recognizer.transcribe(clip, **options).text) for clip in clips)} of {len(clips)}"

    only_red = GRAMMAR.read_text().replace("blue | green | red | white", "red")
    print(
        "Near misses:", accepted([clip.path for clip in dev_clips(grid) if "red" not in clip.words], grammar=only_red)
    )
    digits = [load_sound(clip.path) for clip in read_manifest(data / "digits" / "dev.csv")]
    strings = [
        np.concatenate([np.zeros(4000), *digits[first : first + 60 : 12], np.zeros(4000)]) for first in range(200)
    ]
    print(
        "Strangers saying five digits:", accepted([wav(each + random.normal(0, 1e-4, len(each))) for each in strings])
    )
    outcomes = speechread.evaluate(data / "grid-others" / "all.csv", recognizer, modality="av").outcomes[0]
    wrong = [utterance for each in outcomes if each.errors for utterance in each.utterances]
    print(
        f"Strangers on camera: {len(wrong)} wrong, {sum(each.accepted for each in wrong)} of them accepted, confidence at most {max(each.confidence for each in wrong)}"
    )
    with scratch_folder() as folder:
        backwards = [
            ffmpeg(
                "-i",
                clip.path,
                "-vf",
                "reverse",
                "-af",
                "areverse",
                "-preset",
                "ultrafast",
                "-crf",
                18,
                folder / clip.path.name,
            )
            for clip in dev_clips(grid)
        ]
        print("Its own speaker, backwards:", accepted(backwards))
        minutes, babble = 10, load_sound(data / "noise" / "eval" / "babble.flac")
        resting = ffmpeg(
            "-i",
            dev_clips(grid)[0].path,
            "-filter_complex",
            "trim=end=0.5,split[a][b];[b]reverse[c];[a][c]concat",
            "-an",
            folder / "resting.mp4",
        )
        length = minutes * 60 * SAMPLE_RATE_HZ
        chatter = np.concatenate(
            [np.pad(digits[n], (0, random.choice([0, 0, 0, 12000]))) for n in random.integers(len(digits), size=2000)]
        )[:length]
        sounds = {
            "babble": excerpt_of(babble, length, random),
            "chatter": mix(chatter, excerpt_of(babble, length, random), 20),
        }
        for name, sound in sounds.items():
            (folder / "sound.wav").write_bytes(wav(sound / np.abs(sound).max()))
            idle = ffmpeg(
                "-stream_loop",
                -1,
                "-i",
                resting,
                "-i",
                folder / "sound.wav",
                "-c",
                "copy",
                "-t",
                minutes * 60,
                folder / "idle.mkv",
            )
            counts = {
                each: sum(u.accepted for u in recognizer.transcribe(idle, modality=each).utterances)
                for each in ("av", "audio")
            }
            print(f"Accepted in {minutes} minutes of a resting face in {name}: {counts}")
