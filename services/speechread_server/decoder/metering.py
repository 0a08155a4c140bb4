"""Counting and logging what became of a job's utterances, without their words.

This happens here and not in the gateway, which merges a job's evidence as often as it is fetched, or never.
"""

from collections import defaultdict
from contextlib import suppress

import structlog

from speechread.blocks import FRAME_RATE_HZ, Features
from speechread.evidence import DecoderEvent, Evidence, Summary, Track
from speechread.fusion import integration
from speechread.model.model import Model
from speechread.transcript import Utterance
from speechread_server.queue import usage
from speechread_server.queue.messages import RecognitionJob
from speechread_server.queue.transport import UnreachableError, WorkerTransport

REASON_LABELS = {
    integration.REASONS["speech"]: "not_speech",
    integration.REASONS["known"]: "unknown_speech",
    integration.REASONS["allowed"]: "not_in_grammar",
    integration.UNSURE: "ambiguous",
    integration.UNCLEAR: "unclear",
    integration.CROSSTALK: "crosstalk",
    integration.NO_FACE: "no_face",
    integration.OTHER_VOICE: "other_voice",
}
# A camera that sees nobody may give no utterance at all, and a session may last a whole shift.
LIVE_REPORT_SECONDS = 10.0

log = structlog.get_logger()


class Meter:
    """An upload counts once it is whole, since it may be started again. A stream counts as it goes."""

    def __init__(self, transport: WorkerTransport, job: RecognitionJob, model: Model) -> None:
        self._transport, self._job = transport, job
        self._reads_lips = model.reads_lips and "visual" in job.modalities
        self._amounts: dict[str, float] = defaultdict(float)

    def watched(self, lips: Track) -> Track:
        for item in lips:
            if isinstance(item, Features):
                self._amounts[usage.PICTURE_SECONDS] += len(item) / FRAME_RATE_HZ
                self._amounts[usage.FACE_SECONDS] += int(item.any_present.sum()) / FRAME_RATE_HZ
                if self._job.live and self._amounts[usage.PICTURE_SECONDS] >= LIVE_REPORT_SECONDS:
                    self._report()
            yield item

    def note(self, event: DecoderEvent) -> None:
        if isinstance(event, Evidence):
            self._note_utterance(event)
        if isinstance(event, Summary) or (isinstance(event, Evidence) and self._job.live):
            self._report()

    def _note_utterance(self, evidence: Evidence) -> None:
        options = self._job.options
        utterance = integration.fuse(evidence, options.audio_weight, options.min_confidence, options.require_lips)
        reason, shares = _reason(utterance), {"confidence": utterance.confidence}
        if utterance.words:
            shares["audio_weight"] = utterance.audio_weight
            if self._reads_lips:
                lips = evidence.tracks.get("visual")
                shares["face_coverage"] = round(1 + lips.quality, 3) if lips else 0.0
        self._amounts[usage.REJECTED + reason if reason else usage.ACCEPTED] += 1
        for histogram in (each for each in usage.HISTOGRAMS if each.name in shares):
            for name, amount in histogram.amounts(shares[histogram.name]).items():
                self._amounts[name] += amount
        log.info("utterance", job=self._job.id, model=self._job.model, accepted=not reason, reason=reason, **shares)

    def _report(self) -> None:
        # A count is not worth failing a job for. The next report carries it.
        with suppress(UnreachableError):
            if self._amounts:
                self._transport.add_usage(self._job, dict(self._amounts))
                self._amounts.clear()


def _reason(utterance: Utterance) -> str | None:
    if utterance.reason is None:
        return None
    return REASON_LABELS.get(utterance.reason, "other" if utterance.words else "nothing_said")
