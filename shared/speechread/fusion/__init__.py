"""Late integration: from scored candidates to a transcript."""
