"""python -m benchmarks GRID_FOLDER [NAME...]: the figures in docs/benchmarks.md and docs/speed.md."""

import argparse
import os
from pathlib import Path

from benchmarks import (
    accuracy,
    clips,
    endurance,
    english,
    formats,
    lips,
    live,
    peers,
    phrases,
    research,
    scale,
    services,
    teaching,
)

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        *(accuracy.noise, accuracy.variants, accuracy.rejection, peers.peers, peers.peers_accuracy),
        *(formats.formats, formats.interfaces, formats.batches),
        *(english.english, english.orders, english.near_misses, english.large_grammars, english.other_speech),
        *(english.english_cost, english.english_streams),
        *(
            lips.lips_match,
            lips.lips_cameras,
            lips.lips_names,
            lips.lips_bystanders,
            lips.lips_two_faces,
            lips.lips_cost,
        ),
        *(teaching.few_clips, teaching.letters, teaching.new_faces, teaching.untaught, teaching.phrases),
        *(phrases.three_takes, phrases.half_taught, phrases.little_data),
        *(teaching.hearing, teaching.adapting, teaching.untranscribed),
        *(clips.rest, clips.aam, scale.lengths, scale.grammars, scale.training, scale.recipes),
        *(research.exports, research.own_network, research.aligning),
        *(live.streams, live.crowd, live.long),
        *(services.latency, services.throughput, services.sizing, services.overload, services.chaos),
        *(endurance.soak, endurance.limits),
    )
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "grid", type=Path, help="holds train.csv, train100.csv, dev.csv and word-times.csv, beside the other data"
)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(BENCHMARKS)}; all by default")
arguments = parser.parse_args()
os.environ["SPEECHREAD_DEFAULT_MODEL"] = "grid-demo"
for name in arguments.names or BENCHMARKS:
    print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
    BENCHMARKS[name](arguments.grid)
