"""The detector, and the arrays of each kind of cascade."""
