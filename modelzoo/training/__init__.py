"""Float and quantization-aware training: the only code that imports torch."""
