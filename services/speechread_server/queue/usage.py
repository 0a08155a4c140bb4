"""What is counted for each model: the decoder adds it up through the queue, and any gateway shows it."""

from typing import NamedTuple

SHARE_BUCKETS = (0.1, 0.25, 0.5, 0.75, 0.9, 1.0)
ACCEPTED, PICTURE_SECONDS, FACE_SECONDS = "accepted", "picture_seconds", "face_seconds"
REJECTED = "rejected "
"""Followed by the reason."""


class Histogram(NamedTuple):
    """Of a share from 0 to 1, as counters."""

    name: str
    description: str

    def bucket(self, bound: float) -> str:
        return f"{self.name} within {bound}"

    def amounts(self, share: float) -> dict[str, float]:
        bound = next((bound for bound in SHARE_BUCKETS if share <= bound), SHARE_BUCKETS[-1])
        return {self.name: share, self.bucket(bound): 1}


HISTOGRAMS = (
    Histogram("confidence", "Of each utterance, accepted or not."),
    Histogram("audio_weight", "The sound's share of each utterance's score."),
    Histogram("face_coverage", "The share of each utterance with a tracked face, where the lips were asked for."),
)
