"""A long, steady load with retention on, under which nothing may keep growing."""
