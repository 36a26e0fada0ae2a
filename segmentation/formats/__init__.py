"""What single file formats need beyond Pillow. `segmentation.decode` is the way in."""
