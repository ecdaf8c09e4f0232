"""The sparse workloads. Each is a function that takes the inputs and returns the work.

`comparable` turns a sparse result into its sorted values.
"""
