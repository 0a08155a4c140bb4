"""Trains the networks that match lips to sound, from clips that each show one face speaking."""

import argparse
import sys
from pathlib import Path

from speechread.atomic_files import write_atomically
from speechread.corpus.manifest import read_manifest
from speechread.errors import SpeechreadError
from speechread.training.synchrony.train import COPIES, UPDATES, train_synchrony

parser = argparse.ArgumentParser("python -m speechread.training.synchrony", description=__doc__)
parser.add_argument("manifests", type=Path, nargs="+", help="with a speaker column; texts are not needed")
parser.add_argument("--noise", type=Path, action="append", default=[], metavar="FOLDER", help="may be repeated")
parser.add_argument("--out", type=Path, required=True, metavar="FILE")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--copies", type=int, default=COPIES, help="varied copies of the clips, in all")
parser.add_argument("--updates", type=int, default=UPDATES, help="steps of gradient descent")
arguments = parser.parse_args()
try:
    clips = [clip for manifest in arguments.manifests for clip in read_manifest(manifest, needs_text=False)]
    model = train_synchrony(clips, arguments.noise, arguments.seed, arguments.copies, arguments.updates)
except SpeechreadError as error:
    sys.exit(error.message)
write_atomically(arguments.out, model.encoded())
