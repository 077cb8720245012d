"""Reading images, integral images, rectangle features and drawing."""
