"""Problems, solutions, moments, input checks and the thread pool."""
