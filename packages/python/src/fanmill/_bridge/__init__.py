"""Answers the engine's calls for the Python functions in a config."""
