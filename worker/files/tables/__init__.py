"""Tables as people and monitoring networks save them.

A `Sheet` gives a file's cells. A survey reads as far ahead as it takes to settle what each column
holds, and `Table` then turns blocks of cells into points.
"""
