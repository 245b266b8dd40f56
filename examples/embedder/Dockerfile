# The prod image: Ray, CUDA, the sample's packages and its code.
#   docker build -t REGISTRY/embedder:1.0.0 examples/embedder
FROM rayproject/ray:2.61.0-py311-gpu

COPY requirements.txt /tmp/requirements.txt
# The GPU build of ONNX Runtime brings its own CUDA libraries, and also runs on pods with no GPU.
RUN sed 's/^onnxruntime==/onnxruntime-gpu[cuda,cudnn]==/' /tmp/requirements.txt > /tmp/gpu-requirements.txt \
    && pip install --no-cache-dir -r /tmp/gpu-requirements.txt

COPY *.py /app/
ENV PYTHONPATH=/app
