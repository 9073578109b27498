"""From a file's bytes to lines, rows and cells."""
