"""Modules that the Keras patches add. Each goes where its patch's Overlay-File says."""
