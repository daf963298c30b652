"""Model definitions and their ONNX form. Nothing here imports torch."""
