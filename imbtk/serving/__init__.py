"""The HTTP server, and the streams of events behind it. Only `imbtk.serving.server` imports the web framework."""
