"""Words, grammars and the slots that their tags fill."""
