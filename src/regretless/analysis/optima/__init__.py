"""The best point, or the best path, in hindsight, each with a certified gap."""
