from itertools import combinations
from math import comb

import numpy as np
import pytest

from mlcli.core.attribution.tree_shap import TreeShap
from mlcli.core.trees.forest import Forest

COLUMNS = 5


def grow(random, kinds, outputs):
    """A tree for each (symmetric, depth), with repeated columns and nodes that no training row reached."""
    nodes, roots = [], []

    def test():
        return random.integers(COLUMNS), random.normal(0, 0.6), random.random() < 0.5

    for symmetric, depth in kinds:
        roots.append(len(nodes))
        nodes.append({"cover": 1024.0, "level": 0})
        tests, index = [test() for _ in range(depth)], roots[-1]
        while index < len(nodes):
            node = nodes[index]
            if node["level"] == depth or (not symmetric and node["level"] and random.random() < 0.25):
                node.update(test=(0, np.inf, False), left=index)
            else:
                node.update(test=tests[node["level"]] if symmetric else test(), left=len(nodes))
                share = random.choice([0, 0.125, 0.25, 0.5, 0.75, 0.875])
                nodes += [{"cover": node["cover"] * part, "level": node["level"] + 1} for part in (share, 1 - share)]
            index += 1
    feature, threshold, gap_right = zip(*(node["test"] for node in nodes))
    left, cover = zip(*((node["left"], node["cover"]) for node in nodes))
    value = random.normal(size=(len(nodes), outputs)).astype(np.float32)
    arrays = np.int32(feature), np.array(threshold), np.array(gap_right), np.int32(left), value, np.float32(cover)
    return Forest(np.int32(roots), *arrays)


def expected(forest, node, columns, known):
    """Rows x outputs, when only these columns are known."""
    left = forest.left[node]
    if left == node:
        return np.tile(forest.value[node].astype(float), (columns.shape[1], 1))
    values, total = columns[forest.feature[node]], float(forest.cover[node])
    right = float(forest.cover[left + 1]) / total if total else 0.5
    if forest.feature[node] in known:
        right = np.where(np.isnan(values), forest.gap_right[node], values > forest.threshold[node])[:, None] * 1.0
    return (1 - right) * expected(forest, left, columns, known) + right * expected(forest, left + 1, columns, known)


def brute_force(forest, columns):
    subsets = [frozenset(known) for size in range(COLUMNS + 1) for known in combinations(range(COLUMNS), size)]
    game = {known: sum(expected(forest, root, columns, known) for root in forest.roots) for known in subsets}
    return game[frozenset()][0], np.array(
        [
            sum((game[s | {j}] - game[s]) / (COLUMNS * comb(COLUMNS - 1, len(s))) for s in subsets if j not in s)
            for j in range(COLUMNS)
        ]
    )


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize(
    ("kinds", "symmetric"),
    [
        ([(True, depth) for depth in (0, 1, 2, 3, 3, 3, 4, 5, 6, 7)], 9),
        ([(False, 8), (False, 5), (False, 6)], 0),
        ([(True, 4), (False, 6), (True, 0)], 1),
        ([(True, 0)], 0),
    ],
)
def test_effects_are_the_shapley_values(kinds, symmetric, outputs):
    random = np.random.default_rng(outputs)
    forest = grow(random, kinds, outputs)
    columns = np.where(random.random((COLUMNS, 1100)) < 0.1, np.nan, random.normal(size=(COLUMNS, 1100)))
    direction = random.normal(size=(1100, outputs))
    base, values = brute_force(forest, columns)
    shap = TreeShap(forest)
    assert sum(len(trees.feature) for trees in shap.symmetric) == symmetric
    np.testing.assert_allclose(shap.base, base, atol=1e-9)
    effects = shap.effects(columns, direction)
    np.testing.assert_allclose(effects, (values * direction).sum(axis=2), atol=1e-9)
    np.testing.assert_allclose(
        effects.sum(axis=0), ((forest.predict(columns) - base) * direction).sum(axis=1), atol=1e-5
    )
