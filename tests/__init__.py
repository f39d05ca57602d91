"""The test suite. Benchmarks also import `tests.support`."""

# Importing `perception` disables ONNX Runtime's telemetry, which must happen before any module imports onnxruntime.
import perception  # noqa: F401
