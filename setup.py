from setuptools import find_packages, setup

setup(
    name="haista-d2",
    version="0.1.0",
    description="Instance masks from a few strokes on an object's edge, for Detectron2",
    license="MIT",
    python_requires=">=3.11",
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
        "haista_d2": ["py.typed", "inference/zoom/*.safetensors", "annotator/static/*", "analysis/*.html"],
        "haista_d2.configs": ["*/*.py"],
        "synthgen.configs": ["*/*.py"],
        "synthgen": ["py.typed"],
    },
    install_requires=[
        "cachetools>=5",
        "contourpy>=1.2",
        "fastapi>=0.115",
        "msgspec>=0.18",
        "numpy>=1.26",
        "opencv-python-headless>=4.9",
        "pi-heif>=1.0",
        "pillow>=10.3",
        "pycocotools>=2.0.8",
        "safetensors>=0.4",
        "scikit-image>=0.22",
        "scipy>=1.11",
        "shapely>=2.0",
        "threadpoolctl>=3.1",
        "torch>=2.4",
        "tqdm",
        "uvicorn>=0.30",
    ],
    extras_require={
        # Training also needs Detectron2, which pip cannot supply.
        "train": ["filelock", "hotcoco>=1.3,<2", "huggingface_hub", "matplotlib", "omegaconf>=2.3", "pymatting"],
        "report": ["jinja2>=3.1", "matplotlib", "pyyaml", "statsmodels>=0.14"],
        "mask2former": ["transformers>=5"],
        "sharpen": ["transformers>=5"],
    },
    entry_points={"console_scripts": ["haista = haista_d2.cli:main", "synthgen = synthgen.cli:main"]},
)
