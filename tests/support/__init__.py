"""Helpers that the unit and pipeline tests share."""
