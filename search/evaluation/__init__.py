"""Scripted experiments on a labelled folder, in a catalogue of their own."""
