"""Decision trees and rules after C4.5 and C5.0. Importing this package loads numba."""

from p2pnb.models.trees.learn import MAX_TRIALS, Trees, learn_rules, learn_trees

__all__ = ["MAX_TRIALS", "Trees", "learn_rules", "learn_trees"]
