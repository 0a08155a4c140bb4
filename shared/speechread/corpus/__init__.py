"""Labelled clips: manifests, folders and public corpora."""
