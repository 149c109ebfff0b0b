"""The number formats, for the alignment report. They are defined in `analysis.base`."""

from duckrabbit.analysis.base.number_format import counted, fine, interval, noun, number, percent

__all__ = ["counted", "fine", "interval", "noun", "number", "percent"]
