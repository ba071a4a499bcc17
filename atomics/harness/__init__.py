"""The pytest plugin: axes, calibration, the `measure` fixture, and the worker that `atomics run` drives."""
