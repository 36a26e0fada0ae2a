"""Jigsaw: sliding-window signatures and the Image Distortion Model, with no segmentation."""
