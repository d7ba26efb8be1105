"""ImageNet's mean and standard deviation, for RGB from 0 to 255."""

PIXEL_MEAN, PIXEL_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
