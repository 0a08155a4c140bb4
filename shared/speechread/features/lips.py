"""The lip features: stacked mouth views, reduced by the recipe's front end, interpolated to 100 Hz, with Δ and ΔΔ."""

from functools import partial

import numpy as np

from speechread.arrays import Arrays, Flags, Floats
from speechread.blocks import FRAME_RATE_HZ, Features, Mouths
from speechread.features.dynamics import Context, Dynamics
from speechread.features.methods import lip_method
from speechread.networks.layers import from_arrays
from speechread.networks.pictures import embed
from speechread.recipe import Recipe

# In grey levels. It keeps a blank crop's noise from being stretched into a pattern.
CONTRAST_FLOOR = 1.0
# More than any recipe looks ahead.
MOST_HELD_FRAMES = 32
# Rows give the weights of 1, t, t² and t³; columns, the frames around. The cubic is Catmull and Rom's local spline.
INTERPOLATORS = {
    "linear": np.array([[1, 0], [-1, 1]]),
    "cubic": np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2,
}


class ViewStacker:
    """Views -> one vector a frame, holding its neighbours too. Crops are shrunk and their contrast levelled."""

    def __init__(self, recipe: Recipe, side: int | None = None) -> None:
        self._side = side or recipe.lips.side
        self._context = Context(recipe.lips.stack - 1 - recipe.lips.ahead, recipe.lips.ahead)

    def stack(self, mouths: Mouths, last: bool) -> tuple[Floats, Flags]:
        """-> (frames now complete, the recipe's vector_dims), and whether each saw a face throughout."""
        rows = self._pixels(mouths) if mouths.views.ndim == 3 else mouths.views.astype(np.float64)
        windows = self._context.windows(np.column_stack([rows, mouths.found]), last)
        vectors = windows[:, :, :-1].reshape(len(windows), windows.shape[1] * rows.shape[1])
        return vectors, windows[:, :, -1].all(axis=1)

    def _pixels(self, mouths: Mouths) -> Floats:
        frames, crop_side, _ = mouths.views.shape
        if crop_side == self._side:
            pixels: Floats = mouths.views.reshape(frames, self._side**2).astype(np.float32)
        else:
            averager = np.eye(self._side).repeat(crop_side // self._side, axis=1) * self._side / crop_side
            pixels = (averager @ mouths.views @ averager.T).reshape(frames, self._side**2)
        pixels -= pixels.mean(axis=1, keepdims=True)
        pixels /= np.sqrt(np.mean(pixels**2, axis=1, keepdims=True) + CONTRAST_FLOOR**2)
        return pixels


class LipFrontEnd:
    """Mouth views -> features, through the arrays that the recipe's front end and any lip network have learnt."""

    def __init__(self, recipe: Recipe, arrays: Arrays) -> None:
        self._recipe, self._arrays = recipe, arrays
        self._method = lip_method(recipe.lips.front_end)
        self._stacker = ViewStacker(recipe)
        self._network, self._whole_crops = from_arrays(arrays), ViewStacker(recipe, recipe.mouth.side)
        basis = INTERPOLATORS[recipe.lips.interpolation]
        self._neighbours = Context(len(basis) // 2 - 1, len(basis) // 2)
        steps = FRAME_RATE_HZ // recipe.mouth.frame_rate
        self._interpolator = np.vander((np.arange(steps) + 0.5) / steps, len(basis), increasing=True) @ basis
        self._dynamics = Dynamics(recipe.lips.delta_half_width)

    def feed(self, mouths: Mouths, last: bool = False) -> Features:
        vectors, found = self._stacker.stack(mouths, last)
        statics = self._method.apply(vectors, self._arrays)
        if self._network:
            embedded = np.zeros((len(found), len(self._network[-1].bias)))
            embedded[found] = embed(self._network, self._whole_crops.stack(mouths, last)[0][found])
            statics = np.hstack([statics, embedded])
        windows = self._neighbours.windows(np.column_stack([statics, found]), last)
        rows = (self._interpolator @ windows).reshape(-1, windows.shape[2])
        return self._dynamics.append(rows[:, :-1], np.abs(rows[:, -1] - 1) < 1e-6, last)

    def finish(self) -> Features:
        return self.feed(Mouths(np.zeros((0, *self._recipe.view_shape)), np.zeros(0, np.bool_)), last=True)


class Presence:
    """In place of a `LipStage`, for a model that does not read lips: frames that only say whether a face is there."""

    def __init__(self, recipe: Recipe) -> None:
        self._hop = FRAME_RATE_HZ // recipe.mouth.frame_rate

    def feed(self, mouths: Mouths) -> Features:
        present = np.any([face.found for face in mouths.each_face()], axis=0).repeat(self._hop)
        return Features(np.zeros((len(present), 0), np.float32), present)

    def finish(self) -> Features:
        return Features.absent(0, 0)


class LipStage:
    """A front end for each face."""

    def __init__(self, recipe: Recipe, arrays: Arrays) -> None:
        self._new = partial(LipFrontEnd, recipe, arrays)
        self._front_ends = [self._new()]
        self._frames = 0

    def feed(self, mouths: Mouths) -> Features:
        while len(self._front_ends) <= len(mouths.others):
            # A newcomer's front end must hold back as many frames as the others already do.
            self._front_ends.append(self._new())
            self._front_ends[-1].feed(Mouths.absent(min(self._frames, MOST_HELD_FRAMES), mouths))
        self._frames += len(mouths.found)
        return Features.of_faces(
            [each.feed(face) for each, face in zip(self._front_ends, mouths.each_face(), strict=True)]
        )

    def finish(self) -> Features:
        return Features.of_faces([each.finish() for each in self._front_ends])
