"""Pins and opset caps: `shapes` finds them, `values` says what they should read, `moving` rewrites them."""
