"""Registers kernels again for ops whose new version only gained types."""
