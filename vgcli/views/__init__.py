"""Pictures, tables and reports, from plain data. Nothing else draws."""
