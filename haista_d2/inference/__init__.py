"""Opens trained models, and runs them on arrays, files and folders."""
