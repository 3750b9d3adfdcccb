"""Pins and opset caps: `finders` finds them, `values` says what they should read, `moving` rewrites them."""
