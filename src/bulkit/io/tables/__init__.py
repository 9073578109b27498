"""Parsing a table whose layout is known."""
