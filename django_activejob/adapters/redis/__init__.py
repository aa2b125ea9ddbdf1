"""What the adapters for RQ and Sidekiq share: reliable fetching from lists in Redis."""
