"""The search for groups of objects that regressed, are weak or are strong."""
