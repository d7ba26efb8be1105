"""Faster equals of Detectron2's stock layers."""
