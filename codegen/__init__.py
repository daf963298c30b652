"""The compiler: importers, IR, passes, memory plan, kernels and project writer."""
