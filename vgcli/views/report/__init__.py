"""An evaluation's report, for a terminal, for documents and as a page."""
