# The environment of ./run, which swaps Detectron2's cpu* build for cuda* where there is a driver.
name: haista-d2
channels:
  - conda-forge
dependencies:
  - python=3.13
  - detectron2=0.6=cpu*
  # Detectron2's build decides PyTorch, and these share compiled libraries with that. So they have only floors.
  - pytorch>=2.9
  - torchvision
  - numpy>=2.3
  - py-opencv>=4.13
  - tensorboard>=2.20
  # The others
  - timm=1.0.27
  - transformers=5.9
  - huggingface_hub=1.32
  - safetensors=0.7
  - scipy=1.18
  - pillow=12.3
  - contourpy=1.4
  - scikit-image=0.26
  - shapely=2.1
  - pymatting=1.1.14
  - cachetools=7.2
  - matplotlib-base=3.11
  - statsmodels=0.15
  - jinja2=3.1
  - pycocotools=2.0.11
  - omegaconf=2.3
  - pytest=9.1
  - pip
  - pip:
      - fastapi==0.170.12
      - uvicorn==0.59.0
      - msgspec==0.23.0
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - onnxscript==0.7.2
      - pi-heif==1.4.0
      - pillow-avif-plugin==1.6.0
      - platformdirs==4.16.0
      - psutil==7.2.2
      - threadpoolctl==3.8.0
      # For tests and checks
      - httpx2==2.18.5
      - playwright==1.66.1
      - lvis==0.5.3
      - hypothesis==6.179.0
      - schemathesis==4.32.5
      - ruff==0.17.8
      - mypy==2.5.0
      - import-linter==2.18
