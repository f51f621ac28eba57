"""Colours, panels and labels that all plots share."""

from __future__ import annotations

import functools
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ParamSpec, TypeAlias, TypeVar

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from .._containers import obs_table
from .._programs.select import Selection, display_names, select
from .._stored import Result

Panels: TypeAlias = Axes | Sequence[Axes] | np.ndarray | None
Arguments = ParamSpec("Arguments")
Drawn = TypeVar("Drawn")

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW = _SAFE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#F0E442",
)
GREY, DARK = "#BBBBBB", "#333333"
VERDICT_COLORS = {
    "reliable": BLUE,
    "rare": SKY,
    "unstable": ORANGE,
    "technical": GREEN,
    "gaussian": PURPLE,
    "outlier": DARK,
    "noise": GREY,
    "untested": YELLOW,
}
DIVERGING = "RdBu_r"
#: Characters of a component with its name, and of a line of the title of a panel.
_LONGEST_TITLE, _TITLE_LINE = 60, 26
#: Inches for each row or column that has a label.
LINE = 0.16
#: Inches for each letter of a label.
LETTER = 0.07
MOST_POINTS = 30_000
_MOST_PANELS = 12
_MARKERS = "o^sDvP"
_RC = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper", font_scale=0.92),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.7,
    "legend.frameon": False,
    **{f"{axis}tick.major.size": 3 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.7 for axis in "xy"},
}


def styled(plot: Callable[Arguments, Drawn]) -> Callable[Arguments, Drawn]:
    """Draw in omica's style, and leave the user's settings as they were. Act on the plot's `show=`."""

    @functools.wraps(plot)
    def draw(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Drawn:
        with plt.rc_context({name: value for name, value in _RC.items() if not name.startswith("font.s")}):
            drawn = plot(*args, **kwargs)
        if kwargs.get("show"):
            plt.show()
        return drawn

    return draw


def text(value: object, most: int = 32) -> str:
    """A user's name as a label: short enough, and never read as a formula."""
    name = str(value)
    return (name if len(name) <= most else f"{name[: most - 7]}…{name[-6:]}").replace("$", r"\$")


def distinct_texts(values: Iterable[object], most: int = 32) -> list[str]:
    """Labels that tell names apart: whole where shortening would make two alike, and repeats numbered."""
    names = list(map(str, values))
    alike, seen, labels = Counter(text(name, most) for name in set(names)), Counter[str](), []
    for name in names:
        seen[name] += 1
        label = text(name, most if alike[text(name, most)] == 1 else len(name))
        labels.append(label if seen[name] == 1 else f"{label} #{seen[name]}")
    return labels


def one_panel(ax: Axes | None, width: float, height: float) -> Axes:
    return plt.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


def panels(ax: Panels, count: int, width: float, height: float, columns: int | None = None) -> np.ndarray:
    """`count` axes of the given size each, or those that the user passed."""
    columns = min(count, columns or (3 if count in (5, 6, 9) else max(4, int(count**0.5))))
    rows = -(-count // columns)
    if ax is not None and not (isinstance(ax, Axes) and count > 1):
        axes = np.array(ax, dtype=object).ravel()
        if len(axes) < count:
            raise ValueError(
                f"This plot has {count} panels, but ax holds {len(axes)}. Pass more, or just one."
            )
        return axes[:count]
    if ax is None:
        figure: Any = plt.figure(figsize=(columns * width, rows * height), layout="constrained")
        grid: Any = figure.add_gridspec(rows, columns)
    elif (place := ax.get_subplotspec()) is not None:
        figure, grid = ax.figure, place.subgridspec(rows, columns)
        ax.set_axis_off()
    else:
        raise ValueError(f"This plot has {count} panels. Pass that many axes, or one from plt.subplots.")
    return np.array([figure.add_subplot(grid[at]) for at in range(count)], dtype=object)


def titles(adata: AnnData, components: Selection, key: str) -> pd.Series:
    """What to print for each selected component: its name, and its verdict unless that is "reliable"."""
    model = Result(adata, key).model
    chosen = select(model, components)
    if not len(chosen):
        raise ValueError(f"components={components!r} selects no component. See get.components(adata).")
    # All are shortened together, so that two stay distinct even if they are asked for one by one.
    names = pd.Series(distinct_texts(display_names(model), _LONGEST_TITLE), model.table.index)
    verdicts = model.table["verdict"].astype(str)
    return names.where(verdicts == "reliable", names + " [" + verdicts + "]").iloc[chosen]


def wrapped(title: str, line: int = _TITLE_LINE) -> str:
    """A title in lines of at most so many characters."""
    if len(title) <= line:
        return title
    # The words of a gene set's name are often joined by underscores.
    return textwrap.fill(title.replace("_", " "), line)


def component_panels(
    adata: AnnData, components: Selection, key: str, ax: Panels, width: float, height: float
) -> tuple[list[str], np.ndarray]:
    """A titled panel for each component to show."""
    every = titles(adata, components, key)
    shown = every if components is not None else every[:_MOST_PANELS]
    shown = shown.map(wrapped)
    extra_lines = max(title.count("\n") for title in shown)
    axes = panels(ax, len(shown), width, height + LINE * extra_lines)
    for axis, title in zip(axes, shown, strict=True):
        axis.set_title(title)
    if len(shown) < len(every) and ax is None:
        axes[0].figure.suptitle(f"The first {len(shown)} of {len(every)} components", fontsize=9)
    return list(shown.index), axes


def label_positions(ax: Axes, axis: str, labels: Sequence[str], rotate: bool | None = None) -> None:
    """Label positions 0, 1, …, leaving some out where they would overlap."""
    box = ax.get_position().transformed(ax.figure.transSubfigure)
    inches = (box.width if axis == "x" else box.height) / ax.figure.dpi
    step = 1 if 0.085 * len(labels) < inches else int(0.13 * len(labels) / inches) + 1
    if rotate is None:
        rotate = axis == "x" and 0.075 * max(map(len, labels)) * len(labels) / step > inches
    getattr(ax, f"set_{axis}ticks")(range(0, len(labels), step), list(labels)[::step], rotation=90 * rotate)


def group_styles(count: int) -> list[tuple[str, str]]:
    """A colour and a marker for each group. Markers tell groups apart once the colours run out."""
    colors = (*_SAFE, DARK)
    return [(colors[at % len(colors)], _MARKERS[at // len(colors) % len(_MARKERS)]) for at in range(count)]


def side_legend(ax: Axes, entries: dict[str, tuple[str, str]], title: str | None = None) -> None:
    handles = [Line2D([], [], color=color, marker=marker, linestyle="") for color, marker in entries.values()]
    ax.legend(
        handles,
        list(entries),
        title=title,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=-(-len(entries) // 17),
        handletextpad=0.1,
        columnspacing=0.5,
        labelspacing=0.3,
        alignment="left",
    )


def color_bar(ax: Axes, colored: Any, label: str, height: float = 1.5) -> Any:
    """A bar of the same size in inches, however large the panel."""
    from_corner = ax.figure.dpi_scale_trans + ScaledTranslation(1, 1, ax.transAxes)  # type: ignore[arg-type]
    bar = ax.inset_axes((0.1, -height, 0.1, height), transform=from_corner)
    drawn = ax.figure.colorbar(colored, cax=bar, label=label)
    drawn.outline.set_visible(False)
    return drawn


def mark_cells(ax: Axes, values: np.ndarray, marked: np.ndarray, limit: float, size: float) -> None:
    """A dot in each marked cell of a `heatmap`, white where the cell is dark."""
    y, x = np.nonzero(marked)
    ax.scatter(x, y, s=size, linewidth=0, c=np.where(np.abs(values[y, x]) > 0.6 * limit, "white", DARK))


def heatmap(ax: Axes | None, frame: pd.DataFrame, limit: float, label: str) -> Axes:
    """Rows and columns are labelled with the frame's own, which must be fit to print."""
    cell = 0.3 if max(frame.shape) <= 12 else LINE
    margin = [LETTER * max(map(len, names)) for names in (frame.index, frame.columns)]
    ax = one_panel(
        ax, cell * frame.shape[1] + margin[0] + 1.2, max(cell * frame.shape[0], 1.7) + margin[1] + 0.4
    )
    image = ax.imshow(frame, cmap=DIVERGING, vmin=-limit, vmax=limit, aspect="auto", interpolation="none")
    label_positions(ax, "x", list(frame.columns), rotate=True)
    label_positions(ax, "y", list(frame.index))
    ax.tick_params(length=0)
    sns.despine(ax=ax, left=True, bottom=True)
    color_bar(ax, image, label)
    return ax


def shown_rows(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A random order, so that no group covers another. Of too many points: a sample, and the farthest out."""
    rng = np.random.default_rng(0)
    if len(x) <= MOST_POINTS:
        return rng.permutation(len(x))
    farthest = np.argpartition(-np.hypot(x, y), 300)[:300]
    return rng.permutation(np.union1d(farthest, rng.choice(len(x), MOST_POINTS, replace=False)))


def message_panel(ax: Axes | None, message: str) -> Axes:
    """Stands in for a plot that has nothing to show."""
    ax = one_panel(ax, 4, 1)
    ax.text(0.5, 0.5, message, ha="center", transform=ax.transAxes)
    ax.set_axis_off()
    return ax


def obs_column(adata: AnnData, name: str) -> pd.Series:
    if name not in (obs := obs_table(adata)):
        raise KeyError(f"{name!r} is not a column of obs. It has {list(obs.columns)}.")
    return obs[name]


def groups_of(column: pd.Series, most: int) -> pd.Categorical:
    """The column as groups. Past `most`, the smallest are pooled."""
    groups = pd.Categorical(column.astype("string") if column.dtype == object else column)
    groups = groups.remove_unused_categories()
    if not len(groups.categories):
        raise ValueError(f"obs[{column.name!r}] has only missing values. Pass another column.")
    names = [
        str(name).removesuffix(".0") if isinstance(name, float) else str(name) for name in groups.categories
    ]
    if len(names) <= most:
        return groups.rename_categories(names)
    kept = np.sort(np.argsort(-np.bincount(groups.codes[groups.codes >= 0]), kind="stable")[: most - 1])
    codes = np.r_[np.full(len(names), most - 1), -1]
    codes[kept] = np.arange(most - 1)
    pooled = [*(names[at] for at in kept), f"{len(names) - most + 1} others"]
    return pd.Categorical.from_codes(codes[groups.codes], pd.Index(pooled))


def activity_colors(values: np.ndarray, on: str) -> dict[str, Any]:
    """One colour scale for a component. A rare population sets it too, or noise would fill the colours."""
    top = float(np.nanquantile(np.abs(values[:: len(values) // 100_000 + 1]), 0.995))
    if on == "usage":
        return {"cmap": "viridis_r", "vmin": 0, "vmax": max(top, 0.1)}
    limit = max(top, 3 if on == "sources" else 1)
    return {"cmap": "coolwarm", "vmin": -limit, "vmax": limit}
