"""A drawn talker with a synthesised voice, for the demo and the tests."""
