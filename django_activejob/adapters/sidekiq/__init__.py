"""Sidekiq's protocol in Redis, with our own worker."""
