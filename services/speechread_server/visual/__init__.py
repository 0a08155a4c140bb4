"""The visual service: mouth crops in, lip features out."""

from speechread.model.model import Model
from speechread.tracks import lip_track
from speechread_server.queue.channel import Channel


def serve(channel: Channel, model: Model) -> None:
    for item in lip_track(channel.receive("mouths"), model.lip_front_end()):
        channel.send("lips", item)
