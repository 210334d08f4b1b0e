"""Is a rectangle wider than tall? Prints: depth, scikit-learn, plain, with the pair."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from workloads import cut

import fastml


def main() -> None:
    sides = np.random.default_rng(0).random((10_000, 2))
    X, y, X_test, y_test = cut(sides, sides[:, 0] > sides[:, 1], 9_000)
    plain = fastml.TreeClassifier(max_depth=0).fit(X, y)
    paired = fastml.TreeClassifier(max_depth=0, groups=[[0, 1]]).fit(X, y)
    for depth in range(1, 11):
        peer = DecisionTreeClassifier(max_depth=depth, random_state=0).fit(X, y)
        trees = peer, plain.add_depth(), paired.add_depth()
        print(depth, *(f"{tree.score(X_test, y_test):.3f}" for tree in trees), sep="\t")


if __name__ == "__main__":
    main()
