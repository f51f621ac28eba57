"""Preparation: from values as users have them to the centred and weighted matrix that is fitted."""
