"""Whitening: the subspace of the components. Only this part knows which side is independent."""
