"""Files of definitions, on the user's machine: reading, sending and writing them. No Django."""
