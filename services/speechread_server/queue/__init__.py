"""Jobs and their logs of blocks, in one process or over Redis."""
