"""The zoom model: a small HAISTA that looks at a crop around the strokes. Nothing here imports Detectron2."""
