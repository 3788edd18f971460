"""Files that users have: images, ELF, core dumps and the like. Imports only `model`."""
