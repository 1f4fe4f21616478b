"""Harmonizers that fit a location and scale model to known sites."""

from harmon.harmonizers.combat._combat import ComBat
from harmon.harmonizers.combat._covbat import CovBat
from harmon.harmonizers.combat._empirical_bayes import Estimation

__all__ = ["ComBat", "CovBat", "Estimation"]
