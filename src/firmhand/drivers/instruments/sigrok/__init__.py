"""Logic analysers and bus decoders, through sigrok-cli."""
