# Two images:
#   --target tools    the operator, prepare, publish and TensorBoard; no torch
#   --target runner   where models run by default. --build-arg TORCH= chooses the build of torch:
#                       cuda    the package index's own, CUDA 13: drivers from R580, GPUs from Turing on
#                       cu126   CUDA 12.6, with TORCH_VERSION=2.14.1 or older: drivers from R525, GPUs up to Hopper
#                       cpu
ARG BASE=python:3.14-slim-bookworm
ARG TORCH=cuda

FROM ${BASE} AS venv
RUN python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1

FROM venv AS requirements
COPY pyproject.toml hack/requirements.py /
RUN python3 /requirements.py /pyproject.toml azure gcs http operator s3 tensorboard > /requirements.txt

FROM venv AS tools
# For a mirror of the package index.
ARG PIP_INDEX_URL
ARG PIP_CERT
# Dependencies lie in a layer below the source, so that an edit rebuilds in seconds.
COPY --from=requirements /requirements.txt /opt/
RUN pip install -r /opt/requirements.txt
COPY modelprofile /opt/modelprofile/modelprofile
COPY profiler_runner /opt/modelprofile/profiler_runner
COPY operator/modelprofile_operator /opt/modelprofile/modelprofile_operator
# The root filesystem is read-only when it runs, so Python could not cache what it compiles.
RUN python3 -m compileall -q /opt/modelprofile
ENV PYTHONPATH=/opt/modelprofile
USER 1000:1000
CMD ["python3", "-m", "modelprofile_operator"]

FROM venv AS torch
ARG PIP_INDEX_URL
ARG PIP_CERT
ARG PIP_FIND_LINKS
ARG TORCH
ARG TORCH_VERSION=2.16.0
# Where pip finds the other builds, unless PIP_FIND_LINKS names a folder that has them.
ARG TORCH_LINKS=https://download.pytorch.org/whl/$TORCH/torch/
RUN if [ "$TORCH" = cuda ]; then \
      pip install "torch==$TORCH_VERSION"; \
    else \
      pip install --find-links "${PIP_FIND_LINKS:-$TORCH_LINKS}" "torch==$TORCH_VERSION+$TORCH"; \
    fi

FROM torch AS runner
ARG PIP_INDEX_URL
ARG PIP_CERT
# torch.compile, which tuning tries, needs a compiler and Python's headers.
ARG COMPILER=g++
RUN if [ -n "$COMPILER" ]; then \
      apt-get update && apt-get install --yes --no-install-recommends $COMPILER && rm -r /var/lib/apt/lists; \
    fi
RUN pip install numpy onnx onnxruntime onnxscript safetensors transformers
USER 1000:1000
