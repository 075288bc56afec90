"""Plugin base classes, their parameters, and how they are found."""
