"""Which face is speaking: the recent sound and lips of one clip, and how well they go together."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from speechread.arrays import Flags, Floats, Ints
from speechread.blocks import NOBODY, Features, Motion
from speechread.decoding.endpointer import Segment
from speechread.decoding.levels import DECIBELS_PER_NAT, levels_db
from speechread.model.model import Model
from speechread.recipe import USUAL_CEPSTRA
from speechread.synchrony.inputs import LIP_DIMS, STEP_FRAMES, sound_changes, usual_cepstra
from speechread.synchrony.matching import LAGS, match, probabilities
from speechread.synchrony.network import REACH_STEPS, Embedded, bundled, embed
from speechread.synchrony.turns import AHEAD_STEPS, PAST_STEPS, PEAK_STEPS_AFTER, PEAK_STEPS_BEFORE, Turns

# A track or a face that is present for less of the speech than this is dead.
LEAST_PRESENCE = 0.3
# Whoever has fitted the sound best for this long is taken to be speaking now.
RECENT_STEPS = 20
SURE_LOG_ODDS = 3.0


class Speaker(NamedTuple):
    number: int
    place: int
    lips_match: float | None


class Speakers:
    """Times are in steps from the clip's start. A result draws only on the steps before its `known`."""

    def __init__(self, model: Model) -> None:
        self._recipe, self._networks = model.recipe.sound, model.synchrony or bundled()
        self._motion = [Motion(np.zeros((0, 1, LIP_DIMS), np.float32), [])]
        self._cepstra: list[Floats] = [np.zeros((0, USUAL_CEPSTRA), np.float32)]
        self._first_seen = self._first_heard = 0
        """The steps at which those begin."""
        self._is_watching = True
        self._usual_lag = 0
        """That of the last utterance that was surely a face's."""
        self.frames = 0
        self.count = 0
        """Of the people seen so far."""

    def see(self, motion: Motion) -> None:
        if self._is_watching:
            self._motion.append(motion)
        self.count = max(self.count, 1 + max(map(max, motion.numbers)))

    def stop_watching(self) -> None:
        """The sound is over, so the rest of the picture need not be kept."""
        self._is_watching = False

    def hear(self, sound: Features) -> None:
        self._cepstra.append(usual_cepstra(sound.statics, self._recipe))
        self.frames += len(sound)

    def forget_before(self, frame: int) -> None:
        step = frame // STEP_FRAMES - PAST_STEPS - max(int(LAGS[-1]) + REACH_STEPS, PEAK_STEPS_BEFORE) - 1
        # Seldom, since it copies what is kept.
        if step > max(self._first_seen, self._first_heard) + PAST_STEPS:
            motion, cepstra = self._joined_motion(), self._joined_cepstra()
            seen, heard = min(step - self._first_seen, len(motion.numbers)), step - self._first_heard
            self._motion = [Motion(motion.changes[seen:], motion.numbers[seen:])]
            self._cepstra = [cepstra[heard * STEP_FRAMES :]]
            self._first_seen, self._first_heard = self._first_seen + seen, step

    def of(self, segment: Segment) -> list[Speaker]:
        """Each person who is in view during its words, the likeliest speaker first."""
        sound = segment.tracks.get("audio")
        is_heard = sound is not None and sound.present[segment.speech].mean() >= LEAST_PRESENCE
        speech = segment.speech & sound.present if sound is not None and is_heard else segment.speech
        steps = np.unique((segment.first_frame + np.flatnonzero(speech)) // STEP_FRAMES)
        first, last = int(steps[0]), int(steps[-1]) + 1
        known = max((segment.first_frame + len(speech)) // STEP_FRAMES, last)
        words = np.isin(np.arange(first, last), steps)
        numbers = self._seen(first, last, known)[1][words]
        in_view = [n for n, count in Counter(numbers.ravel().tolist()).items() if count >= LEAST_PRESENCE * len(steps)]
        places = {number: int((numbers == number).sum(axis=0).argmax()) for number in in_view if number != NOBODY}
        if sound is None or not (is_heard and places):
            return [Speaker(number, place, None) for number, place in places.items()]
        heard = self._sound(first, last, min(known, (segment.first_frame + len(speech)) // STEP_FRAMES))
        range_db = float(np.ptp(np.percentile(levels_db(sound)[sound.present], [10, 95])))
        matches = {n: match(self._lips(first, last, known, n), heard, words, range_db, self._usual_lag) for n in places}
        ranked = sorted(matches.items(), key=lambda each: -each[1].log_odds)
        if (best := ranked[0][1]).log_odds > SURE_LOG_ODDS:
            self._usual_lag = best.lag
        chances = probabilities(np.array([each.log_odds for _, each in ranked])).round(3).tolist()
        return [Speaker(number, places[number], chance) for (number, _), chance in zip(ranked, chances, strict=True)]

    def own_steps(self, first: int, last: int, known: int) -> Flags:
        """Whether each is said by a face in view, and not by a bystander."""
        start = max(first - PAST_STEPS, 0)
        turns, faces = self._turns(start, min(last + AHEAD_STEPS, known), known)
        return turns.own(faces.values(), first - start, last - start)

    def speaking_now(self) -> int | None:
        if not (now := self.frames // STEP_FRAMES):
            return None
        turns, faces = self._turns(now - RECENT_STEPS, now, now)
        totals = {number: np.nansum(turns.log_odds(lips), axis=0).max() for number, lips in faces.items()}
        best = max(totals, key=totals.__getitem__, default=None)
        return best if best is not None and totals[best] > SURE_LOG_ODDS else None

    def _turns(self, first: int, last: int, known: int) -> tuple[Turns, dict[int, Embedded]]:
        """With the lips of each person in view."""
        log_powers = self._heard(first - PEAK_STEPS_BEFORE, last + PEAK_STEPS_AFTER, known)[:, 0]
        turns = Turns(
            self._sound(first, last, known), DECIBELS_PER_NAT * log_powers.reshape(-1, STEP_FRAMES).max(axis=1)
        )
        people = set(self._seen(first - LAGS[-1], last - LAGS[0], known)[1].ravel().tolist()) - {NOBODY}
        return turns, {number: self._lips(first, last, known, number) for number in sorted(people)}

    def _heard(self, first: int, last: int, known: int) -> Floats:
        """(frames, cepstra). The first and the last frame stand for any beyond them."""
        cepstra, start = self._joined_cepstra(), self._first_heard * STEP_FRAMES
        frames = np.arange(first * STEP_FRAMES, last * STEP_FRAMES) - start
        heard: Floats = cepstra[frames.clip(0, max(min(known * STEP_FRAMES - start, len(cepstra)) - 1, 0))]
        return heard

    def _sound(self, first: int, last: int, known: int) -> Embedded:
        changes = sound_changes(self._heard(first - REACH_STEPS - 1, last + REACH_STEPS, known))
        return Embedded(*(each[REACH_STEPS:-REACH_STEPS] for each in embed(self._networks.sound, changes)))

    def _lips(self, first: int, last: int, known: int, number: int) -> Embedded:
        """As `matching.lagged` needs them for these steps of the sound. They are zero where the person is not seen."""
        changes, numbers = self._seen(first - LAGS[-1] - REACH_STEPS, last - LAGS[0] + REACH_STEPS, known)
        is_theirs = numbers == number
        seen = is_theirs.max(axis=1)
        own = changes[np.arange(len(seen)), is_theirs.argmax(axis=1)] * seen[:, np.newaxis]
        directions, speaking = embed(self._networks.lips, own)
        inner = slice(REACH_STEPS, -REACH_STEPS)
        return Embedded((directions * seen[:, np.newaxis])[inner], (speaking * seen)[inner])

    def _seen(self, first: int, last: int, known: int) -> tuple[Floats, Ints]:
        """(steps, places, dims) and each one's person, (steps, places). Nobody is there outside the picture's time."""
        motion = self._joined_motion()
        changes = np.zeros((last - first, *motion.changes.shape[1:]), np.float32)
        numbers = np.full(changes.shape[:2], NOBODY)
        start, end = max(first, self._first_seen), min(last, known, self._first_seen + len(motion.numbers))
        if start < end:
            held = slice(start - self._first_seen, end - self._first_seen)
            changes[start - first : end - first] = motion.changes[held]
            numbers[start - first : end - first] = motion.numbers[held]
        return changes, numbers

    def _joined_motion(self) -> Motion:
        if len(self._motion) > 1:
            self._motion = [Motion.join(self._motion)]
        return self._motion[0]

    def _joined_cepstra(self) -> Floats:
        if len(self._cepstra) > 1:
            self._cepstra = [np.concatenate(self._cepstra)]
        return self._cepstra[0]
