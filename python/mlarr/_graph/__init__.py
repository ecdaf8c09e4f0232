"""Programs as Python data, so that building one and finding its kernel loads no compiler."""
