"""Getting started with one's own data: `dsp import` and `dsp init`."""
