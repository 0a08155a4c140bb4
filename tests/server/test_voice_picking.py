"""The example of docs/integrating.md, from enrolling a worker to booking their picks."""

from itertools import count

from docs.examples import voice_picking
from speechread import Client
from speechread.synthetic import speech
from speechread.synthetic.corpus import write_clip
from tests.support.media import ffmpeg, remuxed
from tests.support.scenes import Scene
from tests.support.servers import server_in_threads

DIGITS = ["wan", "tu", "fri", "for", "faif", "sigs", "sefen", "eit", "nain"]
WORDS = {"ready": "redi", "bin": "bin", "take": "teig", "yes": "ies", "no": "nou", "lunch": "lants"}


def test_only_picks_that_begin_with_the_wake_word_and_that_the_worker_confirms_are_booked(tmp_path, monkeypatch):
    for word, sounds in (WORDS | {str(n): sounds for n, sounds in enumerate(DIGITS, start=1)}).items():
        monkeypatch.setitem(speech.PRONUNCIATIONS, word, sounds)
    seeds, said = count(), []

    def record(text):
        write_clip(tmp_path / "take.mp4", text.split(), next(seeds))
        return (tmp_path / "take.mp4").read_bytes()

    def camera(*texts):
        for text in texts:
            record(text.removeprefix("colleague: "))
            if text.startswith("colleague: "):
                scene = Scene.of(tmp_path / "take.mp4")
                (tmp_path / "off.mkv").write_bytes(scene.resting(len(scene.pictures)).dubbed(scene.samples).encoded())
                ffmpeg("-i", tmp_path / "off.mkv", tmp_path / "take.mp4")
            yield remuxed(tmp_path / "take.mp4", "mpegts")

    shift = ["yes", "ready bin 3 take 7", "yes", "ready bin 9 take 1", "colleague: yes", "no", "yes"]
    shift += ["lunch bin 4 take 4", "yes", "bin 2 take 5", "yes"]
    with server_in_threads(models=tmp_path / "models") as server, Client(server.url) as client:
        voice_picking.enrol(client, "Ana", record)
        booked = list(voice_picking.picks(client, "Ana", camera(*shift), said.append))

    assert booked == [(3, 7)]
    assert said == ["7 from bin 3?", "Booked.", "1 from bin 9?", "Yes or no?", "Cancelled."]
