"""``runjobs``: a ``supervisor``, each ``process`` that it starts, and here what both use."""
