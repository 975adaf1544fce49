# docker build --tag driftsieve:cpu .
# docker build --tag driftsieve:cuda --build-arg TORCH=cuda .

FROM python:3.14-slim-trixie AS base
ENV PATH=/opt/driftsieve/bin:$PATH


FROM base AS build
RUN pip install --no-cache-dir uv && python -m venv --without-pip /opt/driftsieve
# Python cannot keep byte code on a read-only root, and would compile torch at every start.
ENV VIRTUAL_ENV=/opt/driftsieve UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /source

# `cuda` is PyPI's torch, which brings its own CUDA libraries. Any other word names one of
# PyTorch's builds, such as `cpu`, or `cu126` for an older driver.
ARG TORCH=cpu
COPY pyproject.toml ./
RUN if [ "$TORCH" != cuda ]; then export UV_TORCH_BACKEND="$TORCH"; fi \
    && uv pip install --requirements pyproject.toml

COPY README.md LICENSE ./
COPY src src
RUN uv pip install --no-deps .


FROM base
LABEL org.opencontainers.image.title=driftsieve org.opencontainers.image.licenses=Apache-2.0
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp driftsieve \
    && install --directory --owner driftsieve --group driftsieve /data
COPY --from=build /opt/driftsieve /opt/driftsieve

# numba keeps machine code for one kind of CPU, by default the builder's, and would compile again
# on any other. Code for a named kind serves every machine that has its instructions.
ARG KERNEL_CPU=generic
ENV NUMBA_CPU_NAME=$KERNEL_CPU NUMBA_CPU_FEATURES=""
# Only /tmp need be writable, whichever user runs the image.
ENV HOME=/tmp MPLCONFIGDIR=/tmp/matplotlib PYTHONUNBUFFERED=1
# What NVIDIA's runtime should mount, and where some clusters put the driver. Which GPUs a
# container sees is left to whoever starts it.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64

# These leave the kernels compiled beside their source, and prove the install. The demo has a time
# limit, which a slow builder could spend on compiling.
RUN python -c "from driftsieve import Monitor; \
from driftsieve.streams.generators import GeneratedStream; \
Monitor().update(GeneratedStream('hyperplane', 9000, drifts=[4000]))"
RUN --mount=type=tmpfs,target=/tmp driftsieve demo --events /tmp/demo.jsonl --report /tmp/demo.html

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /data
EXPOSE 9471 9472
# With no shell between, SIGTERM reaches driftsieve, which saves its state and leaves its group.
ENTRYPOINT ["driftsieve"]
CMD ["--help"]
