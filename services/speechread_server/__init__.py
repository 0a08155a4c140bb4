"""The services, the queue between them and the command line."""
