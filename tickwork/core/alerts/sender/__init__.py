"""The program that sends one message to one receiver. It knows nothing of Django.

Each request has a process of its own, for two reasons. A process can be ended at its deadline,
wherever it hangs; and it can be confined as a whole, whichever library makes the connection.
"""
