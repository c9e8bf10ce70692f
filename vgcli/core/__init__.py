"""Boxes, records, images, words, interfaces, errors and devices."""
