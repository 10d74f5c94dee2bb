"""Looks at an installation and writes nothing: `dsp check` and `dsp status`."""
