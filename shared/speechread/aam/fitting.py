"""Fitting an appearance model to a picture: minimising e(c, p) = ‖g(c) − I(W(c, p))‖² by Gauss–Newton steps."""

from typing import NamedTuple

import numpy as np

from speechread.aam.model import AppearanceModel, Window
from speechread.arrays import Floats, Points
from speechread.face.pose import Pose
from speechread.media.pictures import Picture

# In samples. Training and fitting blur alike.
USUAL_BLUR = 0.6
# A step that lowers the error by less than this share ends the fit.
SETTLED = 0.01
# Added to the mean squared error for each squared deviation of c. It only matters where the picture says little.
PARAMETER_PENALTY = 2e-4


class Fit(NamedTuple):
    c: Floats
    pose: Pose
    error: float
    """The mean squared difference between model and picture, both of variance 1."""

    def placed(self, model: AppearanceModel) -> Points:
        """The model's landmarks in the picture."""
        points: Points = self.pose.origin + self.pose.axis * model.shape(self.c)
        return points


def fit(
    model: AppearanceModel,
    picture: Picture,
    c: Floats,
    pose: Pose,
    most_steps: int,
    blur: float = USUAL_BLUR,
    pose_penalty: float = 0.0,
) -> Fit:
    """Starts from `c` and `pose`. `pose_penalty` holds the pose near its start, for each squared face unit."""
    window = Window(picture, pose, model.mean_places, float(model.spacing[0]), blur)
    modes, samples = model.texture_modes.shape
    # The unknowns: c, then a shift and a change of scale and turn in the starting pose's coordinates.
    unknowns = np.concatenate([c, np.zeros(4)]).astype(np.float32)
    penalties = np.array([PARAMETER_PENALTY] * modes + [pose_penalty + 1e-6] * 4, np.float32)
    jacobian = np.empty((modes + 4, samples), np.float32)
    best, best_cost, best_error = unknowns, np.inf, np.inf
    for steps in range(most_steps + 1):
        shift, change = unknowns[modes:].view(np.complex64)
        places = model.mean_places + unknowns[:modes] @ model.place_modes
        texture, gradient = window.sample(shift + (1 + change) * places)
        residual = texture - model.texture(unknowns[:modes])
        error = float(residual @ residual) / samples
        cost = error + float(penalties @ unknowns**2)
        if cost >= best_cost:
            unknowns = (unknowns + best) / 2
            continue
        settled = cost > (1 - SETTLED) * best_cost
        best, best_cost, best_error = unknowns, cost, error
        if settled or steps == most_steps:
            break
        swirl = gradient * places.conj()
        jacobian[:modes] = (model.place_modes * ((1 + change) * gradient.conj())).real
        jacobian[modes:] = gradient.real, gradient.imag, swirl.real, swirl.imag
        # The texture is normalised after sampling, which takes any change of its mean or variance back out.
        jacobian -= jacobian.mean(axis=1, keepdims=True) + np.outer(jacobian @ texture / samples, texture)
        jacobian[:modes] -= model.texture_modes
        curvature = jacobian @ jacobian.T / samples + np.diag(penalties)
        unknowns = unknowns - np.linalg.solve(curvature, jacobian @ residual / samples + penalties * unknowns)
    shift, change = best[modes:].view(np.complex64).tolist()
    return Fit(best[:modes], Pose(pose.place(shift), pose.axis * (1 + change)), best_error)
