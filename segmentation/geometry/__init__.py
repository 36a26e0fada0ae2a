"""Whether one particular thing lies in a photo, and where: keypoints propose, and the pixels decide."""
