"""Drawing a chart with matplotlib."""

import io
import textwrap
from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from p2pnb.lab.drawing import one_line
from p2pnb.lab.plots import style
from p2pnb.lab.plots.chart import Chart, Curve, Panel

_DPI = 200
_MOST_CATEGORY_LABELS = 30
_LONGEST_NAME = 48
_LINES = ("-", "--", ":", "-.")
_FILLS = ("full", "left", "bottom", "right")
_FLAWS: dict[str, dict[str, Any]] = {
    "partial": {"marker": "o", "markerfacecolor": "none", "markersize": 6.5, "linestyle": ""},
    "failed": {"marker": "x", "markersize": 6, "linestyle": ""},
}
_NO_DATE = {"png": {"Software": None}, "svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}


def render(chart: Chart, formats: Sequence[str]) -> list[bytes]:
    """The chart as a file of each format: png, svg or pdf."""
    with style.house_style():
        figure = _Drawing(chart).figure
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine(None)  # It would run again for each format, and is most of the cost.
        box = figure.get_tightbbox().padded(0.08)
        files = [io.BytesIO() for _ in formats]
        for file, kind in zip(files, formats, strict=True):
            figure.savefig(file, format=kind, metadata=_NO_DATE[kind], bbox_inches=box)
    return [file.getvalue() for file in files]


class _Drawing:
    """Legends and notes lie outside the panels, where they hide nothing; the page grows to hold them."""

    def __init__(self, chart: Chart) -> None:
        self._chart, self._single = chart, len(chart.panels) == 1
        self._measures = list(dict.fromkeys(curve.measure for curve in chart.curves))
        self._names = list(dict.fromkeys(curve.name for curve in chart.curves))
        self._looks = style.looks([*chart.names, *map(self._look_name, chart.curves)])
        self._legend: dict[str, Line2D] = {}
        self._flaws: set[str] = set()
        self._log_y = self._is_log("y", chart.log_y, were_chosen=False)
        panels = self._lay_out()
        for axes, panel in zip(panels, chart.panels, strict=True):
            self._draw_panel(axes, panel)
        self._scale(panels)
        self._explain()

    def _lay_out(self) -> list[Axes]:
        chart = self._chart
        across = min(chart.panels_across, len(chart.panels))
        down = ceil(len(chart.panels) / across)
        width, height = (4.6, 3.3) if self._single else (2.9, 2.4)
        width = min(9, max(width, 0.14 * len(chart.categories) * min(len(self._measures) + 1, 2)))
        if not self._single and any(curve.remark for curve in chart.curves):
            width += 0.8
        self.figure = Figure((width * across, height * down), dpi=_DPI, layout="constrained")
        FigureCanvasAgg(self.figure)
        grid = list(self.figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).flat)
        for axes in grid[len(chart.panels) :]:
            axes.remove()
        panels = grid[: len(chart.panels)]
        for axes in panels[-across:]:
            axes.set_xlabel(chart.x_label)
            axes.tick_params(labelbottom=True)
        for axes in panels[::across]:
            axes.set_ylabel(textwrap.fill(chart.y_label, 36))
        if chart.title:
            self.figure.suptitle(one_line(chart.title, 200), fontsize=10.5)
        return panels

    def _look_name(self, curve: Curve) -> str:
        return curve.measure if len(self._names) == 1 and curve.measure else curve.name

    def _draw_panel(self, axes: Axes, panel: Panel) -> None:
        axes.set_title("\n".join(one_line(line, _LONGEST_NAME) for line in panel.title.split("\n")))
        if self._chart.diagonal:
            axes.axline((1, 1), (2, 2), color="#AAAAAA", linewidth=0.8, linestyle="--", zorder=1)
            axes.ignore_existing_data_limits = True
        remarks = []
        for curve, (shift, width) in zip(panel.curves, self._slots(panel), strict=True):
            line = self._draw_curve(axes, curve, shift, width)
            self._draw_flaws(axes, curve, shift)
            if curve.remark:
                remarks.append((line, curve.remark))
        if remarks and not self._single:
            title = self._chart.remark_title
            lines, texts = zip(*remarks, strict=True)
            place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "borderaxespad": 0}
            axes.legend(
                lines, texts, title=title, fontsize=7.5, title_fontsize=7.5, handlelength=1.4, **place
            )

    def _slots(self, panel: Panel) -> list[tuple[float, float]]:
        """How far each curve stands from the middle of a category, and how much room it has."""
        if self._chart.kind != "dots":
            return [(0, 0)] * len(panel.curves)
        names = [""] if self._names_are_categories else self._names
        width = 0.76 / (len(names) * len(self._measures))
        places = [
            (0 if self._names_are_categories else names.index(curve.name)) * len(self._measures)
            + self._measures.index(curve.measure)
            for curve in panel.curves
        ]
        return [((place + 0.5) * width - 0.38, width) for place in places]

    @property
    def _names_are_categories(self) -> bool:
        return not self._chart.legend_title and set(self._names) == set(self._chart.categories)

    def _draw_curve(self, axes: Axes, curve: Curve, shift: float, width: float) -> Line2D:
        kind, points, variant = self._chart.kind, curve.points, self._measures.index(curve.measure)
        colour, marker = self._looks[self._look_name(curve)]
        x, y = points["x"] + shift, points["y"]
        joined = kind not in ("dots", "scatter") and not curve.formula
        (line,) = axes.plot(
            x,
            y,
            color=colour,
            marker=marker,
            markevery=0.15 if kind in ("steps", "paths") or (joined and len(x) > 25) else None,
            markersize=2.5 if kind == "dots" and len(x) > 40 else 5,
            fillstyle=_FILLS[variant] if len(self._names) > 1 else "full",
            markerfacecoloralt="white",
            linestyle=_LINES[variant] if joined else "",
            drawstyle="steps-post" if kind == "steps" else "default",
            alpha=0.8 if kind == "scatter" else 1,
            zorder=3,
        )
        if kind == "dots" and not self._log_y and len(x) <= 40:
            axes.bar(x, y, width * 0.9, color=colour, alpha=0.3 / (1 + variant * (len(self._names) > 1)))
        self._draw_interval(axes, curve, shift, colour)
        self._legend.setdefault(self._entry(curve), line)
        if curve.formula:
            look: dict[str, Any] = (
                {"marker": "_", "markersize": 18, "linestyle": ""} if kind == "dots" else {}
            )
            (formula,) = axes.plot(x, points["formula"], color=colour, linewidth=1, **look)
            of = f"{one_line(curve.name, _LONGEST_NAME)}: " if self._names_are_categories else ""
            self._legend.setdefault(f"{of}formula {curve.formula}\0{curve.name}", formula)
        return line

    def _draw_interval(self, axes: Axes, curve: Curve, shift: float, colour: str) -> None:
        if "low" not in curve.points or curve.points["low"].isna().all():
            return
        points, values = curve.points, self._chart.values("y")
        # An interval can reach past what is possible, and on a log scale past the page.
        floor = values.min() / 3 if self._log_y else 0 if values.min() >= 0 else -np.inf
        low, high = (
            points[end].clip(floor, 1 if self._chart.y_is_share else None) for end in ("low", "high")
        )
        if self._chart.kind == "lines":
            axes.fill_between(points["x"], low, high, color=colour, alpha=0.17, linewidth=0)
        # A band needs neighbours, and a point may have none.
        axes.vlines(
            points["x"] + shift,
            low,
            high,
            color=colour,
            linewidth=1.2 if shift or self._chart.categories else 0.6,
        )

    def _draw_flaws(self, axes: Axes, curve: Curve, shift: float) -> None:
        """Mark each run that is not complete: at its value, or on the x axis if it has none."""
        if curve.flawed is None:
            return
        colour = self._looks[self._look_name(curve)].colour
        for status, runs in curve.flawed.groupby(
            curve.flawed["status"].where(lambda s: s == "partial", "failed")
        ):
            look: dict[str, Any] = {
                "color": colour,
                "markeredgewidth": 0.9,
                "zorder": 4,
                **_FLAWS[str(status)],
            }
            axes.plot(runs["x"] + shift, runs["y"], **look)
            if len(x := runs["x"][runs["y"].isna()].unique() + shift):
                axes.plot(x, [0] * len(x), transform=axes.get_xaxis_transform(), clip_on=False, **look)
            self._flaws.add(str(status))

    def _entry(self, curve: Curve) -> str:
        named = not self._names_are_categories and (len(self._names) > 1 or not curve.measure)
        words = [one_line(curve.name, _LONGEST_NAME) * named, one_line(curve.measure, _LONGEST_NAME)]
        if self._single and curve.remark:
            words.append(f"{self._chart.remark_title} {curve.remark}")
        return ", ".join(filter(None, words))

    def _is_log(self, axis: str, asked: bool | None, were_chosen: bool) -> bool:
        return style.wants_log(self._chart.values(axis), were_chosen) if asked is None else asked

    def _scale(self, panels: list[Axes]) -> None:
        chart, first = self._chart, panels[0]  # The panels share both axes.
        x, y, were_chosen = chart.values("x"), chart.values("y"), chart.kind == "lines"
        if chart.kind == "dots":
            self._name_categories(panels)
        else:
            log_x = self._log_y if chart.diagonal else self._is_log("x", chart.log_x, were_chosen)
            style.number_axis(first.xaxis, x, log_x, were_chosen)
        style.number_axis(first.yaxis, np.append(y, 0.5) if chart.y_is_share else y, self._log_y, False)
        first.autoscale_view()
        top = first.get_ylim()[1]
        if chart.y_is_share and (chart.kind != "lines" or first.get_ylim()[0] < 0.4 or y.min() == 1):
            first.set_ylim(0 if chart.kind == "dots" else -0.03, 1.03)
        elif not (self._log_y or chart.y_is_share) and len(y) and y.min() >= 0:
            top = max(top, 1.06 * y.max()) if y.max() else 1
            first.set_ylim(-0.03 * top if y.min() < 0.02 * top and chart.kind != "dots" else 0, top)

    def _name_categories(self, panels: list[Axes]) -> None:
        names = [one_line(name, 24) for name in self._chart.categories]
        step = ceil(len(names) / _MOST_CATEGORY_LABELS)
        room_letters = self.figure.get_figwidth() / min(self._chart.panels_across, len(panels)) * 11
        crowded = len(names[::step]) * max(map(len, names)) > room_letters
        look: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        for axes in panels:
            axes.set_xticks(range(0, len(names), step), names[::step], **look)
            axes.set_xlim(-0.6, len(names) - 0.4)
            axes.grid(False, axis="x")

    def _explain(self) -> None:
        entries = [(text.partition("\0")[0], line) for text, line in self._legend.items() if text]
        entries += [
            (f"{status} run", Line2D([], [], color=style.GREY, **look))
            for status, look in _FLAWS.items()
            if status in self._flaws
        ]
        if entries:
            texts, lines = zip(*entries, strict=True)
            title = self._chart.legend_title or None
            place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.55), "borderaxespad": 0.2}
            self.figure.legend(
                lines, texts, title=title, alignment="left", ncols=ceil(len(texts) / 18), **place
            )
        if self._chart.notes:
            letters = int(self.figure.get_figwidth() * 19)
            note = textwrap.fill(one_line(" ".join(self._chart.notes), 600), letters)
            self.figure.text(0.01, -0.01, note, fontsize=7, color=style.GREY, va="top")
