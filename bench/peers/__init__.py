"""Tickwork beside a bare `posix_spawn` loop, Celery and Airflow, on the same work."""
