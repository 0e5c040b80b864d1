"""The experiments of the thesis and the talk."""
