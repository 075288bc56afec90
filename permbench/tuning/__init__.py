"""Equal tuning for every method: the search, and the settings that it chose."""
