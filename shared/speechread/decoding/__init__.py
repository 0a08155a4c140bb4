"""From feature frames to utterances, each with its scored candidates."""
