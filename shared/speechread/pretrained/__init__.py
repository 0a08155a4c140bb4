"""The model `english`: a pretrained CTC network over letters, behind our own search."""
