"""Results as blocks and as JSON. A view knows a step only by its `Summary`."""
