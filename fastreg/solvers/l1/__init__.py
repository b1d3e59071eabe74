"""The lasso and elastic net along a path of penalties. `path` chooses among three methods."""
