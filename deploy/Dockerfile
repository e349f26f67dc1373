# From the checkout's root:
#   docker build -f deploy/Dockerfile -t memesift .                          for a CPU
#   docker build -f deploy/Dockerfile -t memesift --build-arg TORCH=cuda .   for CUDA
FROM python:3.12-slim-bookworm AS build
ARG TORCH=cpu
COPY --from=ghcr.io/astral-sh/uv:0.9 /uv /usr/local/bin/uv
WORKDIR /source
COPY . .
# Every version is the lock's. The locked PyTorch is a CUDA build, so the CPU image takes the same
# version from PyTorch's own index.
RUN uv export --frozen --no-dev --all-extras --no-hashes --no-emit-project \
        --output-file /tmp/locked.txt \
    && uv venv /opt/memesift \
    && case "$TORCH" in \
        cpu) export UV_TORCH_BACKEND=cpu ;; \
        cuda) ;; \
        *) echo "TORCH is cpu or cuda." >&2; exit 1 ;; \
    esac \
    && uv pip install --python /opt/memesift --compile-bytecode \
        --constraint /tmp/locked.txt ".[google]"

FROM python:3.12-slim-bookworm
COPY --from=build /opt/memesift /opt/memesift
RUN useradd --uid 10001 --create-home memesift
USER 10001
ENV PATH=/opt/memesift/bin:$PATH
RUN memesift download --only-models && mkdir -p /home/memesift/.local/share/memesift
ENV HF_HUB_OFFLINE=1
ENTRYPOINT ["memesift"]
CMD ["--help"]
