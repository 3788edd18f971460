"""`firmhand init`: from a firmware folder to a working agent."""
