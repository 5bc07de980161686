"""Tables as people and monitoring networks save them.

A `Sheet` gives a file's cells. `SchemaInference` reads as far ahead as it takes to decide what each
column holds, and `Table` then turns blocks of cells into points.
"""
