# Kernels are compiled here for a family of processors, as numba would otherwise tie them to the
# machine that built the image. For hosts without AVX2, build with --build-arg X86_CPU=x86-64-v2.
ARG PYTHON=3.11

FROM python:${PYTHON}-bookworm AS install
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY core core
COPY schemas schemas
COPY worker worker
RUN python -m venv /opt/driftnest && /opt/driftnest/bin/pip install --no-cache-dir '.[registry]'

FROM python:${PYTHON}-slim-bookworm AS on-amd64
ARG X86_CPU=x86-64-v3
ENV NUMBA_CPU_NAME=${X86_CPU}

FROM python:${PYTHON}-slim-bookworm AS on-arm64
ENV NUMBA_CPU_NAME=generic

FROM on-${TARGETARCH}
ENV NUMBA_CPU_FEATURES="" NUMBA_CACHE_DIR=/opt/kernels PYTHONUNBUFFERED=1 PATH=/opt/driftnest/bin:${PATH}
COPY --from=install /opt/driftnest /opt/driftnest
RUN python -m driftnest.worker.warmup
RUN useradd --uid 10001 --user-group --home-dir /data driftnest && install -d -o 10001 -g 0 -m 0770 /data

# Nothing is written outside /data and /tmp, so the root can be read-only.
USER 10001:10001
WORKDIR /data
ENV DRIFTNEST_DATA_DIR=/data
EXPOSE 6066
ENTRYPOINT ["driftnest"]
CMD ["worker"]
