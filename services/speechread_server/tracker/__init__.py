"""The tracker service: media in, mouth crops out."""

from collections.abc import Iterator

import msgspec

from speechread.blocks import Motion, Mouths, TrackReport
from speechread.evidence import Seen
from speechread.media.clip import Clip
from speechread.store.models import ModelStore
from speechread.tracks import picture_track
from speechread_server.queue.channel import Channel
from speechread_server.queue.messages import RecognitionJob

# Five minutes at 30 pictures a second. An upload's outlines are all held until its result is fetched.
MOST_OUTLINES = 9000


def serve(channel: Channel[RecognitionJob], models: ModelStore) -> None:
    model = channel.job.model_from(models)

    def read_track(clip: Clip) -> Iterator[Mouths | Motion | Seen | TrackReport]:
        outlines = 0
        for item in picture_track(clip, model, channel.job.options.outlines):
            if isinstance(item, Seen) and not clip.live and (outlines := outlines + 1) > MOST_OUTLINES:
                continue
            if isinstance(item, TrackReport) and outlines > MOST_OUTLINES:
                warning = f"Outlines are given for the first {MOST_OUTLINES:,} pictures only."
                item = msgspec.structs.replace(item, warnings=(*item.warnings, warning))
            yield item

    channel.relay_track("tracker-input", read_track, "mouths")
