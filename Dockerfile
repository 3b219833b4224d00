FROM python:3.11-slim-bookworm AS build

ENV PATH=/opt/storeywatch/bin:$PATH
WORKDIR /source

RUN python -m venv /opt/storeywatch

# PyPI's torch brings several GB of CUDA, which the service never uses.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY constraints.txt ./
RUN pip install --no-cache-dir --no-deps --index-url "$TORCH_INDEX" -c constraints.txt torch

COPY pyproject.toml README.md LICENSE ./
COPY models models
COPY service service
RUN pip install --no-cache-dir -c constraints.txt ".[formats]"


FROM python:3.11-slim-bookworm

RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data storeywatch \
    && install -d -o storeywatch -g storeywatch /data /var/cache/storeywatch
COPY --from=build /opt/storeywatch /opt/storeywatch

# Kernels are compiled for the processor that runs them, so they are cached and not built in.
ENV PATH=/opt/storeywatch/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/storeywatch \
    STOREYWATCH_DATA_DIR=/data \
    STOREYWATCH_HOST=0.0.0.0 \
    STOREYWATCH_PORT=8000

USER 10001:10001
WORKDIR /data
VOLUME ["/data", "/var/cache/storeywatch"]
EXPOSE 8000

# Turn this off for a container without the api role, which opens no port.
HEALTHCHECK --interval=10s --timeout=10s --start-period=120s \
    CMD ["python", "-c", "import httpx, os; httpx.get('http://127.0.0.1:' + os.environ['STOREYWATCH_PORT'] + '/readyz', trust_env=False).raise_for_status()"]

ENTRYPOINT ["storeywatch"]
CMD ["serve"]
