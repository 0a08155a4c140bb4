"""The model `english`: a pretrained CTC network over word pieces, behind our own search."""
