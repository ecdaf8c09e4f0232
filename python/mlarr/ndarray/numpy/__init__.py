"""Where MXNet keeps the ops behind `np`."""
