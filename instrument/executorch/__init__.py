"""Getting the tracer into a build, and reading its events or those of any ETDump."""
