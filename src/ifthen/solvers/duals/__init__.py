"""The back ends of the convex solver. Each only sums and maximises over its own kind of world."""
