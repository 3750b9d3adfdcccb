"""Reads what a runtime's checkout registers: kernel tables, their types, and optimizer lists."""
