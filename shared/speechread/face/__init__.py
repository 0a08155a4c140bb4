"""Finding and following a face, and cropping its mouth."""
