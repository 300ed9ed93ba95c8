"""Tickwork as it is deployed, in an emulated Debian. README.md says what is checked."""
