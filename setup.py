import re
from pathlib import Path

from setuptools import find_packages, setup

PACKAGE = Path(__file__).with_name("haista_d2")
(VERSION,) = re.findall(r'__version__ = "(.+)"', (PACKAGE / "__init__.py").read_text("utf-8"))

setup(
    name="haista-d2",
    version=VERSION,
    description="Instance masks from a few strokes on an object's edge, for Detectron2",
    license="MIT",
    # The Python of environment.yml: the newest for which we could install conda-forge's Detectron2. ruff and mypy
    # follow it. .python-version is the newest for which pip has every other library.
    python_requires=">=3.13",
    packages=[
        *find_packages(include=["haista_d2*"]),
        *find_packages("projects/synthgen", include=["synthgen*"]),
        "haista_d2.configs",
        "synthgen.configs",
    ],
    package_dir={
        "haista_d2": "haista_d2",
        "haista_d2.configs": "configs",
        "synthgen": "projects/synthgen/synthgen",
        "synthgen.configs": "projects/synthgen/configs",
    },
    package_data={
        "haista_d2": ["py.typed", "inference/zoom/*.onnx", "annotator/static/*", "analysis/*.html"],
        "haista_d2.configs": ["*/*.py"],
        "synthgen.configs": ["*/*.py"],
        "synthgen": ["py.typed"],
    },
    # Each floor is the release that the tests run with in environment.yml.
    install_requires=[
        "cachetools>=7.2",
        "contourpy>=1.4",
        "fastapi>=0.170",
        "msgspec>=0.23",
        "numpy>=2.3",
        "onnxruntime>=1.32",
        "opencv-python-headless>=4.13",
        "pi-heif>=1.4",
        "pillow>=12.3",
        "pillow-avif-plugin>=1.6",
        "platformdirs>=4.16",
        "psutil>=7.2",
        "pycocotools>=2.0.11",
        "pyyaml>=6.0.3",
        "scikit-image>=0.26",
        "scipy>=1.18",
        "shapely>=2.1",
        "threadpoolctl>=3.8",
        "tqdm>=4.70",
        "uvicorn>=0.59",
    ],
    extras_require={
        # Training also needs Detectron2, which pip cannot supply.
        "train": [
            "filelock>=4.2",
            "haista-d2[torch]",
            "huggingface_hub>=1.32",
            "matplotlib>=3.11",
            "omegaconf>=2.3",
            "pymatting>=1.1.14",
        ],
        "report": ["jinja2>=3.1", "matplotlib>=3.11", "pyyaml>=6.0.3", "statsmodels>=0.15"],
        # To open runs and .safetensors files, and to pack them.
        "torch": ["onnx>=1.24", "onnxscript>=0.7.2", "safetensors>=0.7", "torch>=2.9"],
        "mask2former": ["transformers>=5.9"],
        "sharpen": ["haista-d2[torch]", "transformers>=5.9"],
        "test": ["httpx2", "hypothesis", "playwright", "pytest", "schemathesis"],
    },
    entry_points={"console_scripts": ["haista = haista_d2.cli:main", "synthgen = synthgen.cli:main"]},
)
