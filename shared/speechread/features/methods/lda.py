"""Linear discriminant analysis, with HMM states as classes."""

import numpy as np

from speechread.arrays import Arrays, Ints
from speechread.features.methods.interface import LipData, project
from speechread.features.methods.pca import principal_components
from speechread.hmm.topology import PAUSE, Topology
from speechread.model.recipe import LipRecipe

apply = project


def learn(data: LipData, recipe: LipRecipe) -> Arrays:
    classes = state_classes(data.topology, recipe.classes_per_word)
    weights = np.ones(classes.max() + 1)
    weights[classes[PAUSE]] = recipe.pause_prior
    scatter = data.scatter(classes, weights)
    if not recipe.pca_first:
        return {"projection": scatter.discriminants(recipe.dimensions, recipe.shrinkage)}
    reduction = principal_components(scatter.covariance(), recipe.pca_first, recipe.standardise)
    return {"projection": reduction @ scatter.projected(reduction).discriminants(recipe.dimensions, recipe.shrinkage)}


def state_classes(topology: Topology, classes_per_unit: int) -> Ints:
    """Each state's class. Neighbouring states of a word share one if it has fewer classes than states; 0 means all."""
    classes = [0]
    for states in topology.state_counts:
        count = min(classes_per_unit or states, states)
        classes.extend(classes[-1] + 1 + np.arange(states) * count // states)
    return np.array(classes)
