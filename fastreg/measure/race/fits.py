"""Moved: import `AUTOMATIC` from `entrants`, and `RECIPES` from `peers`."""

from fastreg.measure.race.entrants import AUTOMATIC
from fastreg.measure.race.peers import RECIPES

__all__ = ["AUTOMATIC", "RECIPES"]
