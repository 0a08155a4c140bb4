"""Running the decoder over whole tracks that arrive at their own pace."""

from collections.abc import Iterator, Mapping

from speechread.blocks import FRAME_RATE_HZ, Features, TrackReport
from speechread.decoding.decoder import Decoder
from speechread.decoding.events import DecoderEvent, Mark, Seen, Summary, Track
from speechread.model.model import Model
from speechread.progress import Progress, no_progress
from speechread.transcript import Modality


def decode_tracks(
    decoder: Decoder, model: Model, tracks: Mapping[Modality, Track], progress: Progress = no_progress
) -> Iterator[DecoderEvent]:
    """Always reads the track that lags, so that little is held and the order of reading never depends on timing."""
    waiting = {name: Features.absent(0, 3 * model.recipe.static_dims(name)) for name in tracks}
    reports: dict[Modality, TrackReport] = {}
    marks_read = dict.fromkeys(tracks, 0)
    frames_done = 0
    while running := [name for name in tracks if name not in reports]:
        name = min(running, key=lambda name: len(waiting[name]))
        item = next(tracks[name])
        if isinstance(item, Mark):
            # Each track carries every mark; the first copy counts.
            if marks_read[name] == max(marks_read.values()):
                yield from decoder.mark(item)
            marks_read[name] += 1
        elif isinstance(item, Seen):
            yield item
        elif isinstance(item, TrackReport):
            reports[name] = item
        else:
            waiting[name] = Features.join([waiting[name], item])
        lengths = [len(track) for name, track in waiting.items() if name not in reports]
        if ready := min(lengths) if lengths else max(map(len, waiting.values())):
            yield from decoder.feed({name: track.fitted(ready) for name, track in waiting.items()})
            waiting = {name: track[ready:] for name, track in waiting.items()}
            frames_done += ready
            progress("Recognising", frames_done / FRAME_RATE_HZ, 0)
    yield from decoder.finish()
    yield Summary({name: reports[name] for name in tracks})
