"""What the runtimes write and where: profile files, device logs, and the folders of runs."""
