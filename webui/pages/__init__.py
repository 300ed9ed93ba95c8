"""The console: its pages, and the WebSockets that keep them live."""
