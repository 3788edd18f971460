"""What a stream of bytes means."""
