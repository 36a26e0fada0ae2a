"""The HTTP API under /api/. Only the URL configuration imports it, so commands never load ninja."""
