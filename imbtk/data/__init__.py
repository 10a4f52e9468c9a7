"""From sources to typed columns: how values are written, how tables are read, and what each column holds."""
