"""Offline problems solved by online learners: minimisation, games and routing."""
