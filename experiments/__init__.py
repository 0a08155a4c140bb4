"""Reproductions of the papers that speechread implements."""
