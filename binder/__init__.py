"""Answers the scheduler's BindRequests, and keeps a reservation pod on each shared GPU."""
