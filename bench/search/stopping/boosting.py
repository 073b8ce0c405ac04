"""scikit-learn's quantile boosting, less the checks of arguments that take most of its time.

CQR fits 500 small trees for each suggestion. These are grown by scikit-learn's own builder from the
same random numbers, so the predictions are the same to the bit, which `check` confirms.
"""

from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.tree._criterion import MSE
from sklearn.tree._splitter import BestSplitter
from sklearn.tree._tree import DepthFirstTreeBuilder, Tree
from sklearn.utils import check_random_state

DEFAULTS = GradientBoostingRegressor()


class QuantileBoosting:
    def __init__(self, loss: str, alpha: float) -> None:
        assert loss == "quantile"
        self.alpha = alpha

    def fit(self, features: Any, targets: Any) -> None:
        features = np.ascontiguousarray(features, np.float32)
        rows, columns = features.shape
        splitter = BestSplitter(MSE(1, rows), columns, 1, 0.0, check_random_state(None), None)
        builder = DepthFirstTreeBuilder(splitter, 2, 1, 0.0, DEFAULTS.max_depth, 0.0)
        weights = np.ones(rows)
        one_output: Any = np.ones(1, np.intp)
        # By a leaf's size: how far its quantile lies before its end, in order.
        sizes = np.arange(rows + 1)
        from_end = sizes - np.maximum(np.ceil(100 * self.alpha / 100 * sizes).astype(int) - 1, 0)

        self.start = np.percentile(targets, 100 * self.alpha)
        self.trees = []
        fitted = np.full(rows, self.start)
        for _ in range(DEFAULTS.n_estimators):
            tree = Tree(columns, one_output, 1)
            slopes = np.where(targets >= fitted, self.alpha, self.alpha - 1)
            builder.build(tree, features, slopes[:, None], weights)
            leaves, errors = tree.apply(features), targets - fitted
            counts = np.bincount(leaves)
            picks = np.lexsort((errors, leaves))[counts.cumsum() - from_end[counts]]
            steps = DEFAULTS.learning_rate * errors[picks]
            fitted += steps[leaves]
            self.trees.append((tree, steps))

    def predict(self, features: Any) -> Any:
        features = np.ascontiguousarray(features, np.float32)
        predicted = np.full(len(features), self.start)
        for tree, steps in self.trees:
            predicted += steps[tree.apply(features)]
        return predicted


def check() -> None:
    rng = np.random.default_rng(0)
    for rows, alpha in (5, 0.17), (33, 0.5), (100, 0.33), (150, 0.83):
        features, targets = rng.random((rows + 200, 8)).round(2), rng.random(rows).round(2)
        predictions = []
        for kind in GradientBoostingRegressor, QuantileBoosting:
            np.random.seed(0)
            model = kind(loss="quantile", alpha=alpha)
            model.fit(features[:rows], targets)
            predictions.append(model.predict(features))
        assert np.array_equal(*predictions), "this scikit-learn boosts in another way"
