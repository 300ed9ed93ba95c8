"""Requests to `/hooks/PROJECT/TASK`, from their proof to their record."""
