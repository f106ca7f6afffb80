"""The Profile, which every reader makes and every view takes, and the operations on it."""
