"""C5.0's boosting (Kuhn and Johnson 2013, 14.6)."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from p2pnb.models.trees.cases import Cases

Model = TypeVar("Model")


def boost(
    cases: Cases, trials: int, fit: Callable[[Cases], Model], predict: Callable[[Model], np.ndarray]
) -> list[Model]:
    """Up to `trials` models, each fitted with more weight on the rows that the one before got wrong.

    It stops early at a model that is all but perfect, or before one that is wrong on half the weight.
    """
    models, weights, total = [fit(cases)], cases.weights, cases.weights.sum()
    while trials > 1:
        wrong = predict(models[-1]) != cases.labels
        errors = weights[wrong].sum()
        if errors >= 0.49 * total:
            return models[:-1] or models
        if errors < 0.1 or len(models) == trials:
            break
        # Wrong rows gain by addition, not by a factor, so that a few noisy rows cannot take over.
        moved = (total / 2 - errors) / 2
        raised = weights + moved * cases.weights / cases.weights[wrong].sum()
        weights = np.where(wrong, raised, weights * (1 - moved / (total - errors)))
        models.append(fit(cases.weighted(weights)))
    return models
