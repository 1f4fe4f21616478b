"""A Kaplan-Meier curve with its confidence band and censoring marks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes


def draw_survival_curve(axes: Axes, curve: Mapping[str, Any], colour: str) -> None:
    time, censored = curve["time"], curve["censored"] > 0
    low, high = (np.repeat(curve[bound], 2)[:-1] for bound in ("low", "high"))
    axes.fill_between(np.repeat(time, 2)[1:], low, high, color=colour, alpha=0.15, lw=0)
    axes.step(time, curve["survival"], where="post", color=colour)
    axes.plot(time[censored], curve["survival"][censored], "|", color=colour, ms=5)
    axes.set_ylim(0, 1.03)
