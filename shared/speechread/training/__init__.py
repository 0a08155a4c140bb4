"""Training models from clips and plain transcripts."""
