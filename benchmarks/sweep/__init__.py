"""Builds Debian packages plain, OFF and ON. docs/reference/compatibility.md has the method."""
