"""Mixing a sound track's channels into one, and noticing when they carry different voices at once."""

import numpy as np

from speechread.arrays import Floats, Ints

# Channels are compared in blocks of about this length, counted from the start, so that cutting changes nothing.
BLOCK_SECONDS = 0.03
# A channel has a voice when it is this far above its own quiet, which is forgotten at this rate a block.
VOICE_DB, FORGETTING_DB = 15.0, 0.1
# The cosine between two channels' spectra is near 1 for one voice, about 0.8 for a room's echoes and noise, and less
# for two voices.
LEAST_LIKENESS = 0.5
NO_BLOCKS = np.zeros(0, np.int64)


class ChannelMixer:
    """Each channel counts alike, for any of them may be the microphone."""

    def __init__(self, channels: int, rate_hz: int) -> None:
        self.block_samples = 2 ** round(np.log2(BLOCK_SECONDS * rate_hz))
        self._margins = np.zeros(channels)
        """For each channel, how far it has been so far from cancelling those before it."""
        self._quiet_db = np.full((channels, 1), np.inf)

    def feed(self, channels: Floats) -> tuple[Floats, Ints]:
        """(channels, samples) -> the mix, (samples,), and the numbers of the blocks that hold crosstalk."""
        count, samples = channels.shape
        if count == 1:
            return channels[0], NO_BLOCKS
        if short := -samples % self.block_samples:
            channels = np.concatenate([channels, np.zeros((count, short), np.float32)], axis=1)
        blocks = channels.reshape(count, -1, self.block_samples)
        powers = np.vecdot(blocks, blocks)
        whole = samples // self.block_samples
        return self._mixed(blocks, powers).ravel()[:samples], self._crosstalk(blocks[:, :whole], powers[:, :whole])

    def _mixed(self, blocks: Floats, powers: Floats) -> Floats:
        """A channel that is wired the wrong way round is turned over."""
        mix: Floats = blocks[0]
        for number, channel in enumerate(blocks[1:], start=1):
            # Below 0 once adding the channel has lost more than half of the power of the two.
            margins = np.vecdot(mix, mix) + powers[number] + 4 * np.vecdot(mix, channel)
            margins = np.cumsum(np.append(self._margins[number], margins))[1:, np.newaxis]
            self._margins[number] = margins[-1, 0]
            mix = mix + (np.where(margins < 0, -channel, channel) if margins.min() < 0 else channel)
        mix *= np.float32(len(blocks) ** -0.5)
        return mix

    def _crosstalk(self, blocks: Floats, powers: Floats) -> Ints:
        """Where the two loudest channels have different voices, about equally loud."""
        if not (count := powers.shape[1]):
            return NO_BLOCKS
        powers = powers + 1e-7 * self.block_samples
        levels_db, forgotten = 10 * np.log10(powers), FORGETTING_DB * np.arange(1, count + 1)
        quiet_db = np.minimum(np.minimum.accumulate(levels_db - forgotten, axis=1), self._quiet_db) + forgotten
        self._quiet_db = quiet_db[:, -1:]
        pair = np.argsort(levels_db, axis=0)[-2:], np.arange(count)
        is_loud = (levels_db > quiet_db + VOICE_DB)[pair].all(axis=0) & (np.ptp(levels_db[pair], axis=0) < VOICE_DB)
        # Most stereo is one waveform twice, which needs no spectra.
        products = np.vecdot(*(blocks if len(blocks) == 2 else blocks[pair]))
        is_apart = products**2 < LEAST_LIKENESS**2 * powers[pair].prod(axis=0)
        if not len(doubted := np.flatnonzero(is_loud & is_apart)):
            return NO_BLOCKS
        spectra = np.abs(np.fft.rfft(blocks[pair[0][:, doubted], doubted] * np.hanning(self.block_samples)))
        likeness = spectra.prod(axis=0).sum(axis=1) / (np.linalg.norm(spectra, axis=2).prod(axis=0) + 1e-12)
        found: Ints = doubted[likeness < LEAST_LIKENESS]
        return found
