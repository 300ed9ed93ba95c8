"""Moving a project, with its history, from one installation to another.

It is a commit in two phases, whose messages the operator carries. The source exports and the target
imports, and both copies stay frozen. Then the source alone decides: it hands the project over or
it cancels, and the code of that decision lets the target start or discard its copy.
"""
