"""One writer for each scheduler."""
