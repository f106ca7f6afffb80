"""From files of any kind to a Profile."""
