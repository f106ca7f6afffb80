"""Speed and accuracy beside the peers.

docs/reference/performance.md has the method and the figures.
"""
