#!/usr/bin/env python3
"""Django's own commands, such as `createsuperuser`, with Tickwork's settings."""

from django.core.management import execute_from_command_line

from tickwork.cli.django_site import django_site
from tickwork.cli.errors import one_line_errors

if __name__ == "__main__":
    with one_line_errors(), django_site():
        execute_from_command_line()
