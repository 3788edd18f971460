"""Flash a Linux board with the tool that its project names."""
