"""Stages that notice when the data itself fails: a feature goes missing or sticks, or the stream stops."""
