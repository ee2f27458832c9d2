"""The admission server and the grouping webhooks on it."""
