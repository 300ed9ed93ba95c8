"""What the API and the console share: credentials, errors, streams and downloads."""
