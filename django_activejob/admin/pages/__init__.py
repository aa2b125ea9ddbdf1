"""The pages of the console, and their parts."""
