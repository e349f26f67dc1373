"""Speed, memory and OCR quality. Run each as `python -m benchmarks.NAME` on a quiet machine."""
