"""One file for each checkpoint format, to and from named arrays."""
