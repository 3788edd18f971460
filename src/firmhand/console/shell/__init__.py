"""How commands and their results cross a serial line that loses and garbles bytes."""
