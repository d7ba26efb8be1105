"""Annotation files and images: read, check, write."""

from .images import read_image
from .psob import PSOB_VERSION, AnnotationFile, read_psob, write_psob

__all__ = ["PSOB_VERSION", "AnnotationFile", "read_image", "read_psob", "write_psob"]
