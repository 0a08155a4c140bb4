"""python -m benchmarks GRID_FOLDER [NAME...]: the figures in docs/benchmarks.md."""

import argparse
from pathlib import Path

from benchmarks import clips, live, services

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        *(clips.cost, clips.rest, clips.training, clips.aam, live.streams, live.long),
        *(services.latency, services.throughput, services.sizing, services.overload, services.chaos, services.soak),
    )
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("grid", type=Path, help="holds train.csv, train100.csv, dev.csv and word-times.csv")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(BENCHMARKS)}; all by default")
arguments = parser.parse_args()
for name in arguments.names or BENCHMARKS:
    print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
    BENCHMARKS[name](arguments.grid)
