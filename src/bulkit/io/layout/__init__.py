"""Working out from a table's first rows where its header, ids and values are."""
