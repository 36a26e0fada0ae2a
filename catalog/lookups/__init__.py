"""Finding images by words, tags, folders and dates, without looking at them."""
