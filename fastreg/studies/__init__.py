"""One question a study: measurements in, findings out."""
