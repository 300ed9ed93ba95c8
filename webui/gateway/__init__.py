"""The gateway behind HTTPS, for agents. It passes by Django's views and middleware."""
