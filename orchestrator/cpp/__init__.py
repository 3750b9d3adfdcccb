"""The one reader of C++, for the op report and for the edits to kernels. It needs no compiler."""
