"""The content of scripts, bundles and artifacts: by project and checksum, in either place."""
