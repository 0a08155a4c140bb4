"""Pictures of what a model has learnt, and of what its tracker sees."""
