"""One file a study, whose `section(result)` chooses what to draw of it."""
