"""Moved to `ma_li_cai`."""

from fastreg.studies.reproduce.ma_li_cai import EQUATION_5, FAILING, UNTUNED

__all__ = ["EQUATION_5", "FAILING", "UNTUNED"]
