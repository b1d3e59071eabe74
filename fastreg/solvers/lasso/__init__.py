"""The lasso and elastic net along a path of penalties. Begin at `path`, then `route`."""
