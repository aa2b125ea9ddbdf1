"""Jobs that resume where they stopped, and say how far they have got."""
