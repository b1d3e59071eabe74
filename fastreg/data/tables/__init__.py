"""Users' tables: CSV, TSV, Parquet, Excel and libsvm, one file or a folder, chunk by chunk.

A `FileTable` is a list of parts, each of which yields `Chunk`s of cells as written. A `Schema`,
settled from the first rows, turns each chunk into a `Block` of numbers and labels, and an
`Encoding` turns a block into rows of the design matrix. Small and huge files take the same route.
"""

from fastreg.data.options import ReadOptions
from fastreg.data.tables.read import read_columns, read_xy

__all__ = ["ReadOptions", "read_columns", "read_xy"]
