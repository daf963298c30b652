"""The commands that build for a board, or talk to one."""
