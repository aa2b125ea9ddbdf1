"""What workers report to operators, and what operators tell them."""
