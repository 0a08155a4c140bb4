"""Voice picking: a worker says "ready, bin three, take two", hears it read back, and answers "yes" or "no".

ffmpeg ... -f matroska -live 1 - | python voice_picking.py http://127.0.0.1:8000 WORKER
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from speechread import Client, Utterance

# The wake word is the first word of a pick, which makes other talk less likely to pass for one.
GRAMMAR = """
ready bin {1..9:bin} take {1..9:count}
yes
no
"""
# A colleague's "yes" must not book this worker's pick, so only what the face on camera says is accepted.
OPTIONS = {"min_confidence": 0.5, "require_lips": True}
# A "yes" that comes later than this is about something else.
CONFIRM_WITHIN_SECONDS = 10.0


class Pick(NamedTuple):
    bin: int
    count: int


def enrol(client: Client, worker: str, record: Callable[[str], bytes]) -> None:
    """`record` shows the worker a line, and returns a video of them saying it."""
    for line in client.put_lesson(worker, grammar=GRAMMAR)["script"]:
        for _ in range(line["wanted"] - line["recorded"]):
            client.add_take(worker, record(line["shown"]), line["text"])
    client.train(worker)


def picks(client: Client, worker: str, camera: Iterable[bytes], say: Callable[[str], None]) -> Iterator[Pick]:
    """Yields each pick once the worker has confirmed it. `say` speaks into their headset."""
    pending, asked = None, 0.0
    for heard in client.stream(camera, model=worker, **OPTIONS):
        if not isinstance(heard, Utterance):
            continue
        if heard.start > asked + CONFIRM_WITHIN_SECONDS:
            pending = None
        if not heard.accepted:
            if pending:
                say("Yes or no?")
        elif heard.slots:
            pending, asked = Pick(**heard.slots), heard.end
            say(f"{pending.count} from bin {pending.bin}?")
        elif pending:
            say("Booked." if heard.text == "yes" else "Cancelled.")
            if heard.text == "yes":
                yield pending
            pending = None


if __name__ == "__main__":
    with Client(sys.argv[1], os.environ.get("SPEECHREAD_API_KEY")) as server:
        pieces = iter(partial(os.read, sys.stdin.fileno(), 2**16), b"")
        for pick in picks(server, sys.argv[2], pieces, partial(print, file=sys.stderr)):
            print(pick.bin, pick.count, flush=True)
