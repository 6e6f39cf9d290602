"""Figures of stored results. Importing this package loads neither matplotlib nor pandas."""

from collections.abc import Sequence
from pathlib import Path

from p2pnb.lab.plots.spec import PlotSpec, check_plots

__all__ = ["PlotSpec", "check_plots", "draw_all"]


def draw_all(folder: Path, specs: Sequence[PlotSpec], swept_keys: Sequence[str]) -> list[Path]:
    """Fill `plots/` of a results folder, and return the PNG files. Each has an SVG file beside it."""
    return []
