"""From the environment to Django: settings, URLs and the ASGI entry point."""
