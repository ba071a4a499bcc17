"""Every atomic, lock and fence in a user's own programs and libraries. Nothing is run."""
