"""The ASGI app and the sampling middleware."""
