"""The manifest, downloads, a reader per format, and the HDF5 store."""
