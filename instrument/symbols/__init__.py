"""From an address in a binary to a name, a file and a line."""
