"""Tables as people and monitoring networks save them.

A `Sheet` gives a file's cells, with a publisher's preset applied if one fits. `SchemaInference` decides what
each column holds, and `Table` turns blocks of cells into points, or `LongTable` if a row is one reading.
"""
