"""Whether lips and sound move together, for any face and any language."""
