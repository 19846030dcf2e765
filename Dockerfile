# Any Debian-based image with Python 3.11 or later, and its venv module, will do.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
# An image whose Python is Debian's own needs that Python's headers too.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
        $(test "$(command -v python3)" = /usr/bin/python3 && echo python3-dev)
COPY pyproject.toml setup.py MANIFEST.in README.md /source/
COPY protocol /source/protocol
COPY sketchd /source/sketchd
RUN python3 -m venv /opt/sketchd \
    && SKETCHD_REQUIRE_COMPILED=1 /opt/sketchd/bin/pip install --no-cache-dir "/source[sql,parquet]"

FROM ${BASE}
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data sketchd \
    && install --directory --owner sketchd --group sketchd --mode 700 /data
COPY --from=build /opt/sketchd /opt/sketchd
COPY --chmod=644 conf/healthcheck.py /opt/sketchd/

# It listens on every address, but protected mode admits no one from outside until there is a
# password. The socket is for the health check; /dev/shm is writable even if the root is not.
ENV PATH=/opt/sketchd/bin:$PATH \
    SKETCHD_BIND="* -::*" \
    SKETCHD_DIR=/data \
    SKETCHD_UNIXSOCKET=/dev/shm/sketchd.sock
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 6379
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python3", "-I", "/opt/sketchd/healthcheck.py"]
ENTRYPOINT ["sketchd"]
