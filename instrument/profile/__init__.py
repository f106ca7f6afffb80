"""The Profile that every reader makes and every view takes, and operations on it."""
