"""Compares two profiles: it matches their frames and jobs, and checks the changes against gates."""
