"""Export scripts: reaching them, their passes and partitions, and bisecting."""
