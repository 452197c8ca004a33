"""Variables, the worlds that they span, and the features of a world that statements speak of."""
