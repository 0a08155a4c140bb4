"""Models on disk: the file format, and finding them by name."""
