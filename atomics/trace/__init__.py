"""Where a user's own program spends its time: by kernel, function, allocation and call."""
