"""Function transforms: tracing a function, caching its traces, and differentiating it."""
