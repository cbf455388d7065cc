# Ironhand's default sandbox: Python with a Jupyter kernel, Node, git, a C toolchain and Chromium.
# Nothing of Ironhand's is in it, so it also serves as a start for an image of your own.
FROM debian:trixie-slim

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        build-essential ca-certificates chromium curl fonts-liberation git jq less nodejs npm pkg-config procps \
        python3 python3-dev python3-venv ripgrep unzip xz-utils \
    && rm -rf /var/lib/apt/lists/*

# Debian's own Python refuses `pip install`.
ENV PATH=/opt/python/bin:$PATH LANG=C.UTF-8
RUN python3 -m venv /opt/python && pip install --no-cache-dir ipykernel matplotlib pytest
