"""Many chatty tasks with browsers tailing them, beside a tenth as many."""
