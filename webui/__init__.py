"""The role that serves the console, the REST API and the WebSockets."""
