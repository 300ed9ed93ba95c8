"""The queries that every run and every poll makes, written out.

Building one with the ORM takes several times as long as the database takes to answer it. These
only fetch and lock: the rules are with their callers.
"""
