"""The HTTP server, and the streams of events behind it. Only `imbtk.serving.server` imports the web framework."""

from imbtk.serving._stream import Stream
