"""Small trees that are chosen as a whole."""
