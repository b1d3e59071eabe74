"""Moved to `al_bazzaz`."""

from fastreg.studies.reproduce.al_bazzaz import THRESHOLD

__all__ = ["THRESHOLD"]
