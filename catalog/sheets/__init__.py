"""Spreadsheets: their cells, and the import of keywords from them."""
