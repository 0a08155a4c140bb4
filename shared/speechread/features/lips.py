"""The lip front end: stacked mouth crops, projected, interpolated to 100 Hz, with Δ and ΔΔ."""

import numpy as np

from speechread.arrays import Flags, Floats
from speechread.blocks import FRAME_RATE_HZ, Features, Mouths
from speechread.features.context import Context
from speechread.features.dynamics import Dynamics
from speechread.model.recipe import Recipe

# In grey levels. It keeps a blank crop's noise from being stretched into a pattern.
CONTRAST_FLOOR = 1.0


class CropStacker:
    """Crops -> one vector a frame: its neighbouring crops, shrunk and freed of brightness and contrast."""

    def __init__(self, recipe: Recipe) -> None:
        self._side = recipe.lips.side
        self._context = Context(recipe.lips.stack - 1 - recipe.lips.ahead, recipe.lips.ahead)

    def stack(self, mouths: Mouths, last: bool) -> tuple[Floats, Flags]:
        """-> (frames now complete, stack·side²), and whether each saw a face throughout."""
        frames, crop_side, _ = mouths.crops.shape
        averager = np.eye(self._side).repeat(crop_side // self._side, axis=1) * self._side / crop_side
        pixels = (averager @ mouths.crops @ averager.T).reshape(frames, self._side**2)
        pixels -= pixels.mean(axis=1, keepdims=True)
        pixels /= np.sqrt(np.mean(pixels**2, axis=1, keepdims=True) + CONTRAST_FLOOR**2)
        windows = self._context.windows(np.column_stack([pixels, mouths.found]), last)
        vectors = windows[:, :, :-1].reshape(len(windows), windows.shape[1] * self._side**2)
        return vectors, windows[:, :, -1].all(axis=1)  # type: ignore[return-value]


class LipFrontEnd:
    """Mouth crops -> features, through a trained projection of shape (stack·side², dimensions)."""

    def __init__(self, recipe: Recipe, projection: Floats) -> None:
        self._projection = projection.astype(np.float64)
        self._crop_side = recipe.mouth.side
        self._stacker = CropStacker(recipe)
        self._pairs = Context(0, 1)
        steps = FRAME_RATE_HZ // recipe.mouth.frame_rate
        later_share = (np.arange(steps) + 0.5) / steps
        self._interpolator = np.column_stack([1 - later_share, later_share])
        self._dynamics = Dynamics(recipe.lips.delta_half_width)

    def feed(self, mouths: Mouths, last: bool = False) -> Features:
        vectors, found = self._stacker.stack(mouths, last)
        pairs = self._pairs.windows(np.column_stack([vectors @ self._projection, found]), last)
        rows = (self._interpolator @ pairs).reshape(-1, pairs.shape[2])
        return self._dynamics.append(rows[:, :-1], rows[:, -1] > 0.999, last)

    def finish(self) -> Features:
        nothing = Mouths(np.zeros((0, self._crop_side, self._crop_side), np.uint8), np.zeros(0, np.bool_))
        return self.feed(nothing, last=True)
