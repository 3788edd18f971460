"""Live state: boards, their links, and who holds them."""
