"""Building the DSP's hooks, and reading what they print."""
