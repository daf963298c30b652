"""Boards as data, and the toolchains and emulator that run code for them."""
