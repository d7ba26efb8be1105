"""The browser annotator. It is handed its models, and imports neither Detectron2 nor PyTorch itself."""
