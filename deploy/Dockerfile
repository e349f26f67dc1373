# From the checkout's root:
#   docker build -f deploy/Dockerfile -t memesift .                          for a CPU
#   docker build -f deploy/Dockerfile -t memesift --build-arg TORCH=cu128 .  for CUDA
FROM python:3.12-slim-bookworm AS build
ARG TORCH=cpu
COPY --from=ghcr.io/astral-sh/uv:0.9 /uv /usr/local/bin/uv
WORKDIR /source
COPY . .
# PyTorch is the one package that differs between the two images, so it is left out of the lock.
RUN uv export --frozen --no-dev --all-extras --no-hashes --no-emit-project \
        --prune torch --prune torchvision --output-file /tmp/locked.txt \
    && uv venv /opt/memesift \
    && uv pip install --python /opt/memesift --torch-backend "$TORCH" --compile-bytecode \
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
