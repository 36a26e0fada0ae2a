"""Comparing a library's rows with its folder: walking, surveying, and when and by whom it is done."""
