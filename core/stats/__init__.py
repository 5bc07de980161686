"""General statistics as kernels. They take rows of float32 in which NaN is a missing value."""
